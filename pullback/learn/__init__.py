"""Models, kernels, losses, objectives and optimizers, built on the public names of `pullback` alone."""

from .checks import LearnError
from .error_function import ErrorFunction
from .kernel_objectives import GaussianProcess, KernelTargetAlignment, NegativeLogEvidence
from .kernels import (
    ARDKernel,
    GaussianKernel,
    Kernel,
    LinearKernel,
    MaternKernel,
    PolynomialKernel,
    ProductKernel,
    ScaledKernel,
    SumKernel,
)
from .losses import HuberLoss, Loss, absolute_loss, cross_entropy, hinge_loss, huber_loss, squared_loss
from .minimizing import Result, minimize
from .models import Concatenation, Convolution, Dense, Frozen, Linear, Model, Normalizer, RadialBasis, relu
from .monitoring import Step
from .optimizers import BFGS, LBFGS, Adam, ConjugateGradients, GradientDescent, Rprop, TrustRegionNewton
from .regularizers import OneNorm, TwoNorm
from .saving import load, save
from .state import State, evaluate

__all__ = [
    "ARDKernel",
    "Adam",
    "BFGS",
    "Concatenation",
    "ConjugateGradients",
    "Convolution",
    "Dense",
    "ErrorFunction",
    "Frozen",
    "GaussianKernel",
    "GaussianProcess",
    "GradientDescent",
    "HuberLoss",
    "Kernel",
    "KernelTargetAlignment",
    "LBFGS",
    "LearnError",
    "Linear",
    "LinearKernel",
    "Loss",
    "MaternKernel",
    "Model",
    "NegativeLogEvidence",
    "Normalizer",
    "OneNorm",
    "PolynomialKernel",
    "ProductKernel",
    "RadialBasis",
    "Result",
    "Rprop",
    "ScaledKernel",
    "State",
    "Step",
    "SumKernel",
    "TrustRegionNewton",
    "TwoNorm",
    "absolute_loss",
    "cross_entropy",
    "evaluate",
    "hinge_loss",
    "huber_loss",
    "load",
    "minimize",
    "relu",
    "save",
    "squared_loss",
]
