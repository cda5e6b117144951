package wire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// BloomBee can wrap a tensor's buffer: this mark, a version, a method, the plain length as 8 bytes big-endian, and the payload.
const (
	losslessMark   = "BBLC"
	losslessHeader = 14
)

// The methods that are read.
const (
	losslessZstd = 1
	losslessZlib = 2
	// losslessLanes has the width of a value, the length of the first part as 4 bytes big-endian, and two parts in zstd:
	// the highest byte of each value, and then the others.
	losslessLanes = 3
)

// unwrapLossless returns the plain form, of up to limit bytes, of a buffer that may be wrapped.
func unwrapLossless(buffer []byte, limit int) ([]byte, error) {
	if len(buffer) < losslessHeader || !bytes.HasPrefix(buffer, []byte(losslessMark)) {
		return buffer, nil
	}
	version, method, payload := buffer[4], buffer[5], buffer[losslessHeader:]
	size := binary.BigEndian.Uint64(buffer[6:])
	switch {
	case version != 1 || method < losslessZstd || method > losslessLanes:
		return nil, fmt.Errorf("%w: BBLC of version %d and method %d", ErrUnknownEncoding, version, method)
	case size > uint64(limit):
		return nil, fmt.Errorf("%w: BBLC claims %d bytes, where %d would do", ErrMalformed, size, limit)
	}
	var (
		plain []byte
		err   error
	)
	switch method {
	case losslessZstd:
		plain, err = readZstd(payload, int(size))
	case losslessZlib:
		plain, err = readZlib(payload, int(size))
	default:
		plain, err = readLanes(payload, int(size))
	}
	if err != nil { // the format is known only from its source, so the fault may be ours
		return nil, fmt.Errorf("%w: BBLC: %w", ErrUnknownEncoding, err)
	}
	return plain, nil
}

func readZstd(payload []byte, size int) ([]byte, error) {
	const largestWindow = 32 << 20
	r, err := zstd.NewReader(bytes.NewReader(payload), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(largestWindow))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readExactly(r, size)
}

func readZlib(payload []byte, size int) ([]byte, error) {
	r, err := zlib.NewReader(bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readExactly(r, size)
}

func readExactly(r io.Reader, size int) ([]byte, error) {
	plain := make([]byte, size)
	_, err := io.ReadFull(r, plain)
	return plain, err
}

func readLanes(payload []byte, size int) ([]byte, error) {
	const header = 5
	if len(payload) < header {
		return nil, io.ErrUnexpectedEOF
	}
	width, firstPart, parts := int(payload[0]), int64(binary.BigEndian.Uint32(payload[1:])), payload[header:]
	if width < 2 || size%width != 0 || firstPart > int64(len(parts)) {
		return nil, io.ErrUnexpectedEOF
	}
	high, err := readZstd(parts[:firstPart], size/width)
	if err != nil {
		return nil, err
	}
	low, err := readZstd(parts[firstPart:], size-len(high))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, 0, size)
	for i, highest := range high {
		plain = append(plain, low[i*(width-1):][:width-1]...)
		plain = append(plain, highest)
	}
	return plain, nil
}
