package weights

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/x448/float16"
)

const (
	// maxHeaderBytes bounds the list of a file's tensors. That of a model's largest file has about 100 kB.
	maxHeaderBytes = 16 << 20
	// readBytes is how much of a matrix is read at once.
	readBytes = 256 << 10
)

// tensor says where in a safetensors file some values lie.
type tensor struct {
	Dtype   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`

	path string
	// file is as it was when the offsets were read.
	file os.FileInfo
}

// listTensors adds a file's tensors by name, without the prefix "model.". It leaves out those past the end of a file that was cut short.
func listTensors(path string, tensors map[string]tensor) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	listed, err := readHeader(f, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for name, t := range listed {
		t.path, t.file = path, info
		tensors[strings.TrimPrefix(name, "model.")] = t
	}
	return nil
}

// readHeader returns the tensors that lie within a file of this size, with offsets from the file's start.
func readHeader(r io.Reader, fileSize int64) (map[string]tensor, error) {
	var length int64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil || length < 0 || length > min(maxHeaderBytes, fileSize) {
		return nil, errors.New("it is not a safetensors file; a clone without Git LFS has only pointers to the files")
	}
	var listed map[string]tensor
	if err := json.NewDecoder(io.LimitReader(r, length)).Decode(&listed); err != nil {
		return nil, fmt.Errorf("its list of tensors is damaged: %w", err)
	}
	dataStart := 8 + length
	for name, t := range listed {
		if t.Offsets[0] < 0 || t.Offsets[1] <= t.Offsets[0] || t.Offsets[1] > fileSize-dataStart {
			delete(listed, name)
			continue
		}
		t.Offsets = [2]int64{t.Offsets[0] + dataStart, t.Offsets[1] + dataStart}
		listed[name] = t
	}
	return listed, nil
}

// valueBytes returns 0 for a dtype that is not read.
func (t tensor) valueBytes() int {
	return map[string]int{"F32": 4, "F16": 2, "BF16": 2}[t.Dtype]
}

// halves has the value of each float16, since a look-up is several times as fast as a conversion.
var halves = sync.OnceValue(func() *[1 << 16]float32 {
	var table [1 << 16]float32
	for bits := range table {
		table[bits] = float16.Frombits(uint16(bits)).Float32()
	}
	return &table
})

func (t tensor) decode(row []float32, data []byte) {
	switch t.Dtype {
	case "F32":
		for i := range row {
			row[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
		}
	case "BF16":
		for i := range row {
			row[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		}
	default:
		table := halves()
		for i := range row {
			row[i] = table[binary.LittleEndian.Uint16(data[2*i:])]
		}
	}
}

// eachRow calls use with the rows from first up to end. The row is only valid during the call.
func (t tensor) eachRow(ctx context.Context, first, end int, use func(index int, row []float32)) error {
	f, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() != t.file.Size() || !info.ModTime().Equal(t.file.ModTime()) {
		return fmt.Errorf("%s has changed since it was opened", t.path)
	}
	row := make([]float32, t.Shape[len(t.Shape)-1])
	rowBytes := len(row) * t.valueBytes()
	rowsAtOnce := min(max(readBytes/rowBytes, 1), end-first)
	buffer := make([]byte, rowsAtOnce*rowBytes)
	for index := first; index < end; index += rowsAtOnce {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := min(rowsAtOnce, end-index)
		if _, err := f.ReadAt(buffer[:rows*rowBytes], t.Offsets[0]+int64(index)*int64(rowBytes)); err != nil {
			return fmt.Errorf("%s: %w", t.path, err)
		}
		for i := range rows {
			t.decode(row, buffer[i*rowBytes:])
			use(index+i, row)
		}
	}
	return nil
}
