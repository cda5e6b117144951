#!/usr/bin/env python3
"""Runs a scenario as a swarm of real hivemind nodes on loopback.

Usage: realswarm.py SCENARIO.json         start a swarm; testdata/recorded/README.md has the format
       realswarm.py --baseline MULTIADDR  time hivemind's own client reading every block key of a swarm's indexed models
It needs the package hivemind 1.1.12.

Once the swarm is up it prints one JSON line: {"initial_peers": [...], "peers": {name: multiaddr}}.
A line "stop NAME" on standard input then shuts that peer down, and is answered with one JSON line.
The swarm shuts down when standard input closes.
"""

import asyncio
import hashlib
import json
import socket
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import AsyncIterator  # noqa: UP035 - hivemind knows a stream only by this one

import torch
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hivemind.compression import deserialize_torch_tensor, serialize_torch_tensor
from hivemind.dht import DHTNode
from hivemind.p2p import P2PContext, PeerID, ServicerBase
from hivemind.proto import runtime_pb2
from hivemind.utils import MSGPackSerializer
from hivemind.utils.tensor_descr import BatchTensorDescriptor

LOOPBACK_ONLY: dict[str, object] = dict(nat_port_map=False, startup_timeout=120, wait_timeout=20)
HIDDEN_SIZE = 512


class TransformerConnectionHandler(ServicerBase):
    """Answers rpc_info and rpc_inference for any block, as a Petals server does.

    The class name is part of the protocol IDs.
    """

    def __init__(self, hangs: bool) -> None:
        self.hangs = hangs

    async def rpc_info(self, request: runtime_pb2.ExpertUID, context: P2PContext) -> runtime_pb2.ExpertInfo:
        if self.hangs:
            await asyncio.Event().wait()
        info = {"version": "2.3.0.dev2", "dht_client_mode": False, "cache_tokens_available": 4096}
        if request.uid:
            info["forward_schema"] = ((BatchTensorDescriptor(1, 2048, HIDDEN_SIZE, dtype=torch.float32),), {})
        return runtime_pb2.ExpertInfo(serialized_info=MSGPackSerializer.dumps(info))

    async def rpc_inference(
        self, requests: AsyncIterator[runtime_pb2.ExpertRequest], context: P2PContext
    ) -> AsyncIterator[runtime_pb2.ExpertResponse]:
        async for request in requests:
            if not request.tensors:
                return
            states = deserialize_torch_tensor(request.tensors[0])
            for uid in request.uid.split():
                states = states + torch.tanh(states) * block_weights(uid)
            yield runtime_pb2.ExpertResponse(tensors=[serialize_torch_tensor(states)])


def block_weights(uid: str) -> torch.Tensor:
    """Every stand-in has the same weights for a block."""
    return torch.randn(HIDDEN_SIZE, generator=torch.Generator().manual_seed(zlib.crc32(uid.encode())))


def identity(name: str) -> tuple[bytes, str]:
    """Returns the libp2p key file and peer ID of the Ed25519 key whose seed is SHA-256(name)."""
    seed = hashlib.sha256(name.encode()).digest()
    public = Ed25519PrivateKey.from_private_bytes(seed).public_key()
    raw = public.public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
    return b"\x08\x01\x12\x40" + seed + raw, PeerID(b"\x00\x24\x08\x01\x12\x20" + raw).to_base58()


def closed_port() -> int:
    with socket.socket() as s:
        s.bind(("127.0.0.1", 0))
        return s.getsockname()[1]


async def start_peer(name: str, behaviour: str, bootstrap: list[str], keys: Path) -> DHTNode:
    key_file = keys / name
    key_file.write_bytes(identity(name)[0])
    options = dict(LOOPBACK_ONLY, identity_path=str(key_file), check_if_identity_free=False)
    if behaviour == "gone":
        options.update(client_mode=True)
    if behaviour == "no_reservation":
        circuit = bootstrap[0] + "/p2p-circuit"
        options.update(client_mode=True, no_listen=True, host_maddrs=[], announce_maddrs=[circuit])
    node = await DHTNode.create(initial_peers=bootstrap, **options)
    if behaviour != "no_rpc_info":
        await TransformerConnectionHandler(hangs=behaviour == "hangs").add_p2p_handlers(node.p2p)
    return node


async def publish(records: list[dict], bootstrap: list[str]) -> None:
    """Stores through a passing client, so that each key lives only on the nodes nearest to it."""
    client = await DHTNode.create(initial_peers=bootstrap, client_mode=True, **LOOPBACK_ONLY)
    now = time.time()
    for record in records:
        count = len(record["keys"])
        value = MSGPackSerializer.loads(bytes.fromhex(record["value"]))
        subkeys = [record["subkey"]] * count
        await client.store_many(record["keys"], [value] * count, now + record["ttl"], subkeys=subkeys)
    await client.shutdown()


async def baseline(bootstrap: list[str]) -> dict:
    client = await DHTNode.create(
        initial_peers=bootstrap, client_mode=True, num_workers=32, cache_nearest=0, **LOOPBACK_ONLY
    )
    index = await client.get("_petals.models", latest=True)
    keys = [f"{prefix}.{i}" for prefix, model in index.value.items() for i in range(model.value["num_blocks"])]
    started = time.perf_counter()
    found = await client.get_many(keys, float("inf"))
    seconds = time.perf_counter() - started
    await client.shutdown()
    return {"seconds": seconds, "keys": len(keys), "entries": sum(len(v.value) for v in found.values() if v)}


async def run(scenario: dict, keys: Path) -> None:
    nodes = {"bootstrap": await start_peer("bootstrap", "no_rpc_info", [], keys)}
    try:
        bootstrap = [str(a) for a in await nodes["bootstrap"].get_visible_maddrs()]
        for peer in scenario["peers"]:
            nodes[peer["name"]] = await start_peer(peer["name"], peer["behaviour"], bootstrap, keys)
        addresses = {name: str((await node.get_visible_maddrs())[0]) for name, node in nodes.items()}

        await publish(scenario["records"], bootstrap)
        for peer in scenario["peers"]:
            if peer["behaviour"] == "gone":
                await nodes.pop(peer["name"]).shutdown()

        dead = [f"/ip4/127.0.0.1/tcp/{closed_port()}/p2p/{identity(n)[1]}" for n in scenario.get("dead_bootstraps", [])]
        print(json.dumps({"initial_peers": bootstrap + dead, "peers": addresses}), flush=True)

        while line := await asyncio.to_thread(sys.stdin.readline):
            match line.split():
                case ["stop", name] if name in nodes:
                    await nodes.pop(name).shutdown()
                    answer = {"stopped": name}
                case _:
                    answer = {"error": f"unknown command or peer: {line.strip()}"}
            print(json.dumps(answer), flush=True)
    finally:
        await asyncio.gather(*(node.shutdown() for node in nodes.values()))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--baseline", initial_peer]:
            print(json.dumps(asyncio.run(baseline([initial_peer]))))
        case [path] if not path.startswith("-"):
            with tempfile.TemporaryDirectory() as folder:
                asyncio.run(run(json.loads(Path(path).read_text(encoding="utf-8")), Path(folder)))
        case _:
            sys.exit(__doc__)
