from coxbench.testing import check_dataset, check_method, check_metric


def test_method():
    check_method("sign_average")


def test_dataset():
    check_dataset("toy")


def test_metric():
    check_metric("median_split")
