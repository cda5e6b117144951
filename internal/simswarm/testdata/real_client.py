"""Joins a swarm as a real hivemind node, and prints as JSON what it could read and write there.

Usage: real_client.py INITIAL_PEER SERVER_ID KEY...
"""

import asyncio
import json
import sys
import time

from hivemind.dht import DHTNode
from hivemind.p2p import P2PHandlerError, PeerID
from hivemind.proto import dht_pb2, runtime_pb2
from hivemind.utils import MSGPackSerializer


async def ask_server(node: DHTNode, server: PeerID, uid: str) -> str:
    name, request = "TransformerConnectionHandler.rpc_info", runtime_pb2.ExpertUID(uid=uid)
    try:
        reply = await node.p2p.call_protobuf_handler(server, name, request, runtime_pb2.ExpertInfo)
    except P2PHandlerError as error:
        return str(error)
    return MSGPackSerializer.loads(reply.serialized_info)["version"]


async def main(initial_peer: str, server: PeerID, keys: list[str]) -> None:
    # A node that is no client joins only if the initial peer pings it back and has the right time.
    node = await DHTNode.create(
        initial_peers=[initial_peer], nat_port_map=False, startup_timeout=120, wait_timeout=20, cache_nearest=0
    )
    try:
        found = await node.get_many(keys, float("inf"))
        entries = {
            key: {subkey: MSGPackSerializer.dumps(entry.value).hex() for subkey, entry in result.value.items()}
            for key, result in found.items()
            if result
        }
        expiry = time.time() + 3600
        stored = [
            await node.store("written", (1, "two"), expiry, subkey="by hivemind", exclude_self=True),
            await node.store("written", "too old", expiry - 1, subkey="by hivemind", exclude_self=True),
            await node.store("plain", 3, expiry, exclude_self=True),
        ]
        info = [await ask_server(node, server, uid) for uid in ("extra.0", "extra.9")]
        check = dht_pb2.PingRequest(peer=dht_pb2.NodeInfo(node_id=server.to_bytes()))
        helper = PeerID.from_base58(initial_peer.rsplit("/", 1)[1])
        name = "ReachabilityProtocol.rpc_check"
        reply = await node.p2p.call_protobuf_handler(helper, name, check, dht_pb2.PingResponse)
        print(json.dumps({"entries": entries, "stored": stored, "info": info, "available": reply.available}))
    finally:
        await node.shutdown()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], PeerID.from_base58(sys.argv[2]), sys.argv[3:]))
