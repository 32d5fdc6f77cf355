"""A stand-in under the name that fairseq's checkpoints use, since fairseq cannot be installed beside current torch."""

from dataclasses import dataclass


@dataclass
class AverageMeter:
    val: float
    sum: float
    count: int
