"""The estimator's limit when a share epsilon of the data are outliers, beside that of maximum likelihood."""

import argparse

from symcrlb.cli.arguments import add_format, add_model
from symcrlb.cli.fit import add_digits, only_values, reply
from symcrlb.cli.reply import Reply
from symcrlb.fitting.contamination import contamination_limit
from symcrlb.theory.quantities.outliers import EXAMPLES


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser, "name=value, for alpha, epsilon, each true parameter and each constant")
    parser.add_argument("--outliers", required=True, help=EXAMPLES)
    add_digits(parser)
    add_format(parser)


def run(options: argparse.Namespace) -> Reply:
    values = only_values(options.words)
    epsilon, alpha = values.pop("epsilon", None), values.pop("alpha", None)
    limit = contamination_limit(options.model, options.outliers, epsilon, alpha, digits=options.digits, at=values)
    return reply(limit, options.format)
