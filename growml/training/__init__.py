"""Training one learner: recipes, optimisers, the device, batches and growth within budget."""
