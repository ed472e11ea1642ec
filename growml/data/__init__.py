"""From files to uint8 tensors: sources, decoding, the validation split and augmentation."""
