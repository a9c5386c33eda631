import argparse
import importlib
import warnings

from . import __doc__ as description

TOPICS = [
    "accuracy",
    "defaults",
    "imputation",
    "options",
    "boosters",
    "batches",
    "analysis",
    "inference",
    "deployment",
    "survival",
    "proximity",
    "classics",
    "latency",
    "start",
    "account",
    "scale",
    "cluster",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("topics", nargs="*", default=TOPICS, help=f"from {', '.join(TOPICS)}; topic.part runs one part")
    warnings.simplefilter("ignore")
    for topic in parser.parse_args().topics:
        module, _, part = topic.partition(".")
        print(f"\n## {topic}")
        getattr(importlib.import_module(f".{module}", __package__), part or "main")()
