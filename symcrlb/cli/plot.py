"""Draw quantities against one symbol: symcrlb plot bernoulli bound theta=0..1 alpha=0,1/2,1 n=5 -o bound.png"""

import argparse

from symcrlb.cli.arguments import add_model, split_words
from symcrlb.cli.common import add_options, given_options
from symcrlb.cli.reply import Reply
from symcrlb.plots.plot import SCALES, plot


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser, "a quantity or an entry such as bound[a,a]; one name=from..to; name=value; one name=v1,v2,...")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="ending in .png, .svg or .pdf")
    parser.add_argument("--x-scale", choices=SCALES, default="auto")
    parser.add_argument("--y-scale", choices=SCALES, default="auto")
    add_options(parser)


def run(options: argparse.Namespace) -> Reply:
    names, values = split_words(options.words)
    chosen = given_options(options) | {"x_scale": options.x_scale, "y_scale": options.y_scale}
    target = plot(options.model, names, options.output, at=values, divergence=options.divergence, **chosen)
    return Reply(message=f"Wrote {target}.")
