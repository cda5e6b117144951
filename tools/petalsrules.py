#!/usr/bin/env python3
"""Answers questions with Petals' own functions, so that tests can hold ours against them. It starts no server.

Usage: petalsrules.py petals|bloombee size|settle
It reads a JSON list of questions on standard input, and prints a list of answers.
  size    {"folder", "quant_type", "memories": [GiB]} gives {"blocks": [one for each memory], "parameters"}
  settle  {"Blocks", "Spans": [{"Start", "End", "Throughput"}]} gives the weakest block once no server wants to move
"""

import contextlib
import json
import logging
import sys
from typing import Any
from unittest import mock

from realpetals import load

BALANCE_QUALITY, MAX_ROUNDS = 0.75, 50


def size(package: str, question: dict[str, Any]) -> dict[str, Any]:
    """Sets a server up as far as its choice of a size, on a GPU that is only described."""
    module, utils = load(package, ".server.server"), load(package, ".server.block_utils")
    quantisation = load(package, ".utils.convert_block").QuantType[question["quant_type"].upper()]
    with mock.patch.multiple(module, DHT=mock.DEFAULT, ReachabilityProtocol=mock.DEFAULT):
        server = module.Server(
            initial_peers=[], dht_prefix="sized", converted_model_name_or_path=question["folder"], throughput=1.0,
            device="cuda", quant_type=quantisation, reachable_via_relay=False, num_blocks=1,
        )  # fmt: skip
    blocks = []
    for memory in question["memories"]:
        with mock.patch("torch.cuda.get_device_properties", return_value=mock.Mock(total_memory=memory * 2**30)):
            try:
                blocks.append(server._choose_num_blocks())
            except AssertionError:  # not one block fits
                blocks.append(0)
    return {"blocks": blocks, "parameters": utils.get_block_size(server.block_config, "disk", eps=0) // 2}


def settle(package: str, layout: dict[str, Any]) -> float:
    """Lets each server in turn check its balance and choose anew, as it would about once a minute."""
    import numpy
    from hivemind.p2p import PeerID

    selection, data = load(package, ".server.block_selection"), load(package, ".data_structures")
    numpy.random.seed(0)
    spans = {PeerID(bytes([i])): dict(span) for i, span in enumerate(layout["Spans"])}

    def records(without: Any = None) -> list[Any]:
        blocks = [data.RemoteModuleInfo(f"m.{block}", {}) for block in range(layout["Blocks"])]
        for peer, span in spans.items():
            for block in blocks[span["Start"] : span["End"]] if peer is not without else []:
                block.servers[peer] = data.ServerInfo(data.ServerState.ONLINE, float(span["Throughput"]))
        return blocks

    for _ in range(MAX_ROUNDS):
        moved = False
        for peer, span in spans.items():
            if selection.should_choose_other_blocks(peer, records(), BALANCE_QUALITY):
                chosen = selection.choose_best_blocks(span["End"] - span["Start"], records(without=peer))
                span["Start"], span["End"], moved = chosen[0], chosen[-1] + 1, True
        if not moved:
            break
    return float(min(sum(server.throughput for server in block.servers.values()) for block in records()))


def main() -> None:
    package, rule = sys.argv[1:]
    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(sys.stderr):
        answers = [{"size": size, "settle": settle}[rule](package, question) for question in json.load(sys.stdin)]
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
