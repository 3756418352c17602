#!/usr/bin/env python3
"""Write a simulated GPU node: its /sys, /proc, /etc and /dev, and what NVML would report."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Mapping
from pathlib import Path

sys.dont_write_bytecode = True  # leave no __pycache__ in the source tree

from simnode import faults, render_host, render_net, render_pci  # noqa: E402
from simnode.model import MAX_NODE_INDEX, Node  # noqa: E402
from simnode.random_node import random_node  # noqa: E402
from simnode.shapes import SHAPES  # noqa: E402
from simnode.tree import Tree  # noqa: E402


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", metavar="NAME", help="a shape, `random`, or `list` to see them all")
    parser.add_argument(
        "out", metavar="OUT", nargs="?", type=Path, help="a new or empty directory, or a .tar.gz"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="which random node")
    parser.add_argument("--hostname", metavar="H", help="default: NAME and the node index")
    parser.add_argument(
        "--node-index",
        type=int,
        default=0,
        metavar="K",
        help=f"0 to {MAX_NODE_INDEX}; changes GUIDs, LIDs, MACs, IP addresses and GPU UUIDs",
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="NAME[:DEVICE]",
        help="repeatable; DEVICE is an HCA's name or a GPU's NVML index",
    )
    args = parser.parse_intermixed_args()
    if args.name == "list":
        return args
    if args.name != "random" and args.name not in SHAPES:
        parser.error(f"no shape is called {args.name!r}; `make_node.py list` shows them")
    if args.out is None:
        parser.error("OUT is required")
    if (args.name == "random") != (args.seed is not None):
        parser.error("`random` needs --seed, and no other shape takes it")
    if not 0 <= args.node_index <= MAX_NODE_INDEX:
        parser.error(f"--node-index must be from 0 to {MAX_NODE_INDEX}")
    if args.hostname is not None and not re.fullmatch(r"[\w.-]{1,64}", args.hostname, re.ASCII):
        parser.error("--hostname must be 1 to 64 letters, digits, dots, hyphens or underscores")
    if not is_archive(args.out) and args.out.is_dir() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty")
    return args


def is_archive(path: Path) -> bool:
    return path.name.endswith(".tar.gz")


def print_list() -> None:
    sections: dict[str, Mapping[str, object]] = {
        "Shapes": SHAPES,
        "Faults of the whole node": faults.NODE_FAULTS,
        "Faults of one HCA": faults.HCA_FAULTS,
        "Faults of one GPU": faults.GPU_FAULTS,
    }
    for title, entries in sections.items():
        print(f"{title}:")
        for name, entry in entries.items():
            print(f"  {name:<22}{entry.__doc__}")


def render(node: Node) -> Tree:
    tree = Tree()
    render_host.render(tree, node)
    render_pci.render(tree, node)
    render_net.render(tree, node)
    return tree


def main() -> None:
    args = parse_arguments()
    if args.name == "list":
        print_list()
        return
    if args.name == "random":
        node, stem = random_node(args.seed, args.node_index), f"random-{args.seed}"
    else:
        node, stem = SHAPES[args.name](args.node_index), args.name
    node.hostname = args.hostname or f"{stem}-{args.node_index:02}"
    for fault in args.fault:
        try:
            print(f"{fault}: {faults.apply(node, fault)}", file=sys.stderr)
        except faults.FaultError as error:
            sys.exit(f"make_node.py: cannot apply {fault} to {stem}: {error}")
    tree = render(node)
    try:
        if is_archive(args.out):
            tree.write_archive(args.out)
        else:
            tree.write_directory(args.out)
    except OSError as error:
        sys.exit(f"make_node.py: {error}")


if __name__ == "__main__":
    main()
