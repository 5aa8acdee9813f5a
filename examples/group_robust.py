"""Train a digit classifier for its worst class, with mirror ascent on the weights of the classes.

Three digits are made rare in the training set. The plain run minimizes the mean loss, and neglects them. The
balanced run gives every class the same weight. In the robust run, an adversary starts from the plain run's
weights and moves them towards the classes with the highest loss.

Needs PyTorch and scikit-learn, whose digits are those of Alpaydin and Kaynak (UCI Machine Learning Repository).
"""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import bregman as bg
from bregman.torch import MirrorDescent

CLASSES, RARE, KEPT = 10, (3, 5, 9), 10


def load(seed):
    """Training and test images with their labels. Only a few of each rare digit are kept for training."""
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split(
        images.astype("float32") / 16, labels, test_size=0.4, stratify=labels, random_state=seed
    )
    X, X_test, y, y_test = map(torch.as_tensor, parts)
    kept = torch.cat(
        [(y == digit).nonzero()[: KEPT if digit in RARE else None, 0] for digit in range(CLASSES)]
    )
    return X[kept], y[kept], X_test, y_test


def by_class(values, labels):
    """The mean of the values in each class."""
    return torch.zeros(CLASSES).index_add(0, labels, values) / labels.bincount(minlength=CLASSES)


def train(X, y, run, steps=400):
    """A linear classifier, and the final weights of the classes."""
    torch.manual_seed(0)
    model = torch.nn.Linear(64, CLASSES)
    counts = torch.ones(CLASSES) if run == "balanced" else y.bincount()
    weights = (counts / counts.sum()).requires_grad_()
    learner = torch.optim.SGD(model.parameters(), lr=0.5, weight_decay=0.01)
    adversary = MirrorDescent([weights], 0.05, bg.Entropy(), bg.Simplex(CLASSES), maximize=True)
    for _ in range(steps):
        learner.zero_grad()
        adversary.zero_grad()
        losses = torch.nn.functional.cross_entropy(model(X), y, reduction="none")
        (weights @ by_class(losses, y)).backward()
        learner.step()
        if run == "robust":
            adversary.step()
    return model, weights.detach()


def main(seed=0):
    """Print and return each run's test accuracy by class."""
    X, y, X_test, y_test = load(seed)
    accuracies = {}
    print(f"{'digit':24}", *(f"{digit:5}" for digit in range(CLASSES)), " worst   mean")
    for name in "plain", "balanced", "robust":
        model, weights = train(X, y, name)
        accuracy = accuracies[name] = by_class((model(X_test).argmax(1) == y_test).float(), y_test)
        print(f"{name + ': class weight':24}", *(f"{weight:5.2f}" for weight in weights))
        summary = f"{accuracy.min():6.2f} {accuracy.mean():6.2f}"
        print(f"{name + ': test accuracy':24}", *(f"{share:5.2f}" for share in accuracy), summary)
    return accuracies


if __name__ == "__main__":
    main()
