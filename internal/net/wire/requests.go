package wire

import (
	"crypto/rand"

	"google.golang.org/protobuf/proto"
)

// NewRequest returns the envelope of a call to the peer with this binary ID, under a random call ID.
func NewRequest(callee []byte, protocol string, payload []byte) *Envelope {
	request := &Envelope{CallId: make([]byte, 16), Call: &Call{Callee: callee, Protocol: &protocol, Payload: payload}}
	rand.Read(request.CallId)
	return request
}

// The payloads that the monitor sends. Its Node is always empty, or the callee would add it to its routing table.

// PingPayload returns an rpc_ping request.
func PingPayload() []byte { return marshal(&PingRequest{Node: &Node{}}) }

// FindPayload returns an rpc_find request.
func FindPayload(keys []ID) []byte {
	request := &FindRequest{Node: &Node{}, Keys: make([][]byte, len(keys))}
	for i := range keys {
		request.Keys[i] = keys[i][:]
	}
	return marshal(request)
}

// InfoPayload returns an rpc_info request. blockUID may be empty, and must be valid UTF-8.
func InfoPayload(blockUID string) []byte { return marshal(&InfoRequest{BlockUid: blockUID}) }

// CheckPayload returns an rpc_check request about the peer with this binary ID.
func CheckPayload(peerID []byte) []byte { return marshal(&PingRequest{Node: &Node{Id: peerID}}) }

// marshal never returns nil, since an envelope must carry even an empty payload.
func marshal(m proto.Message) []byte {
	payload, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, m)
	if err != nil {
		panic(err) // only invalid UTF-8 can fail these messages
	}
	return payload
}
