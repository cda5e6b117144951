//go:build unix

package weights

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// writeLargeBlock writes one block of Llama-2-70B's shape, 1.7 GB of random float16.
func writeLargeBlock(b *testing.B, dir string) {
	const hidden, intermediate, keys = 8192, 28672, 1024
	header, size := map[string]tensor{}, int64(0)
	for name, shape := range map[string][]int{
		"input_layernorm": {hidden}, "post_attention_layernorm": {hidden},
		"self_attn.q_proj": {hidden, hidden}, "self_attn.o_proj": {hidden, hidden},
		"self_attn.k_proj": {keys, hidden}, "self_attn.v_proj": {keys, hidden},
		"mlp.gate_proj": {intermediate, hidden}, "mlp.up_proj": {intermediate, hidden}, "mlp.down_proj": {hidden, intermediate},
	} {
		length := int64(2)
		for _, n := range shape {
			length *= int64(n)
		}
		header["model.layers.0."+name+".weight"] = tensor{Dtype: "F16", Shape: shape, Offsets: [2]int64{size, size + length}}
		size += length
	}
	values := make([]byte, 1<<20)
	for i := 0; i < len(values); i += 2 {
		binary.LittleEndian.PutUint16(values[i:], uint16(rand.N(2)<<15|(0x1400+rand.N(0x1400)))) // from 0.001 to 0.03, of either sign
	}
	text := must(json.Marshal(header))
	file := must(os.Create(filepath.Join(dir, "model.safetensors")))
	defer file.Close()
	must(file.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)))
	for ; size > 0; size -= int64(len(values)) {
		must(file.Write(values))
	}
	config := `{"model_type": "llama", "num_hidden_layers": 80, "hidden_size": 8192, "intermediate_size": 28672,
		"num_attention_heads": 64, "num_key_value_heads": 8}`
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkBlockOfLlama70B takes four tokens through one block. "tools/realblocks.py time" has PyTorch do the same.
func BenchmarkBlockOfLlama70B(b *testing.B) {
	dir := b.TempDir()
	writeLargeBlock(b, dir)
	f, states := must(Open(dir)), make([]float32, 4*8192)
	for i := range states {
		states[i] = float32(rand.NormFloat64())
	}
	before := cpuTime(b)
	for b.Loop() {
		must(f.Run(b.Context(), 0, 1, states))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(memory.Sys)/1e6, "process-MB")
}
