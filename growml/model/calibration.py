"""Temperature scaling (Guo et al.), so that a confidence of 0.9 is right about 9 times in 10."""

import torch
import torch.nn.functional as F
from torch import Tensor


def calibrating_scale(scores: Tensor, labels: Tensor) -> float:
    """The factor on the scores that makes held-out labels likeliest."""
    # Allowing for one unseen mistake keeps a faultless validation set from implying certainty.
    doubt = 1 / (len(labels) + 1)
    scales = torch.logspace(-4, 6, 81, base=2).tolist()
    losses = [F.cross_entropy(scale * scores, labels, label_smoothing=doubt) for scale in scales]
    return float(scales[int(torch.stack(losses).argmin())])
