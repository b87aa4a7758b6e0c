import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import pullback as pb
from pullback import learn

rng = np.random.default_rng(0)
OUTPUTS, TARGETS = 2 * rng.normal(size=(2, 6, 3))
CLASSES, BINARY = np.array([0, 1, 2, 2, 1, 0]), np.array([0, 1, 1, 0, 1, 0])
SCORES, CHANCES = OUTPUTS[:, 0], special.softmax(TARGETS, axis=1)


@pytest.mark.parametrize(
    "loss, outputs, labels, expected",
    [
        (learn.squared_loss, OUTPUTS, TARGETS, 18 * metrics.mean_squared_error(TARGETS, OUTPUTS)),
        (learn.squared_loss, OUTPUTS[:, :1], CLASSES, 6 * metrics.mean_squared_error(CLASSES, SCORES)),
        (learn.absolute_loss, OUTPUTS, TARGETS, 18 * metrics.mean_absolute_error(TARGETS, OUTPUTS)),
        (learn.huber_loss, OUTPUTS, TARGETS, special.huber(1, OUTPUTS - TARGETS).sum()),
        (learn.HuberLoss(2.5), OUTPUTS, TARGETS, special.huber(2.5, OUTPUTS - TARGETS).sum()),
        (learn.hinge_loss, OUTPUTS, CLASSES, 6 * metrics.hinge_loss(CLASSES, OUTPUTS)),
        (learn.hinge_loss, SCORES, BINARY, 6 * metrics.hinge_loss(BINARY, SCORES)),
        (learn.hinge_loss, SCORES, 2 * BINARY - 1, 6 * metrics.hinge_loss(BINARY, SCORES)),
        (learn.cross_entropy, OUTPUTS, CLASSES, 6 * metrics.log_loss(CLASSES, special.softmax(OUTPUTS, axis=1))),
        (learn.cross_entropy, SCORES, BINARY == 1, 6 * metrics.log_loss(BINARY, special.expit(SCORES))),
        (learn.cross_entropy, OUTPUTS, CHANCES, -np.sum(CHANCES * special.log_softmax(OUTPUTS, axis=1))),
    ],
)
def test_value_and_derivative(loss, outputs, labels, expected):
    value, derivative = loss.value_with_derivative(outputs, labels)
    np.testing.assert_allclose([value, loss(outputs.tolist(), labels.tolist())], expected, rtol=1e-12)
    steps = 1e-6 * np.eye(outputs.size).reshape(-1, *outputs.shape)
    slopes = [(loss(outputs + h, labels) - loss(outputs - h, labels)) / 2e-6 for h in steps]
    np.testing.assert_allclose(derivative, np.reshape(slopes, outputs.shape), atol=1e-7)
    pb.check_derivatives(loss, outputs, labels, wrt=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "logits, labels, expected, slopes",
    [
        ([[1000, -1000], [1000, -1000]], [0, 1], 2000, [[0, 0], [1, -1]]),
        ([[1000, -1000]], [[0, 1]], 2000, [[1, -1]]),
        ([1000, -1000, 1000, -1000], [1, 1, 0, 0], 2000, [0, -1, 1, 0]),
    ],
)
def test_cross_entropy_is_stable_for_huge_logits(logits, labels, expected, slopes):
    value, derivative = learn.cross_entropy.value_with_derivative(logits, labels)
    assert value == expected
    np.testing.assert_array_equal(derivative, slopes)


@pytest.mark.parametrize(
    "loss, outputs, labels, message",
    [
        (learn.cross_entropy, OUTPUTS, [0, 1, 2, 3, 0, 0], "3 in row 3"),
        (learn.cross_entropy, OUTPUTS, [0, -1, 2, 0, 0, 0], "-1 in row 1"),
        (learn.cross_entropy, SCORES, CLASSES, "2 in row 2"),
        (learn.hinge_loss, OUTPUTS, [0, 1, 0.5, 0, 0, 0], "0.5 in row 2"),
        (learn.hinge_loss, SCORES, CLASSES - 1, "0 in row 1"),
        (learn.squared_loss, OUTPUTS, CLASSES, "3 column.* have 1"),
        (learn.squared_loss, SCORES, [1, 2], "6 rows.* have 2"),
        (learn.squared_loss, [1, 2], [1, np.nan], "NaN in row 1"),
    ],
)
def test_bad_labels_are_refused(loss, outputs, labels, message):
    with pytest.raises(learn.LearnError, match=message):
        loss.value_with_derivative(outputs, labels)
