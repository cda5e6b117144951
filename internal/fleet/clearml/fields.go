package clearml

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

const (
	// maxNumber keeps whole numbers exact and every sum finite.
	maxNumber     = 1e15
	maxName       = 512
	maxText       = 8 << 10
	maxReferences = 64
)

var referenceTypes = []string{"app_id", "app_instance", "model", "task", "url"}

// decode reads the body, which is known to be a JSON object, into fields.
func (r request) decode(fields any) error {
	err := json.Unmarshal(r.body, fields)
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	wanted := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list",
		reflect.Struct: "an object", reflect.Float64: "a number, of 15 digits at most",
	}[wrong.Type.Kind()]
	return invalid("%s must be %s", wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], wanted)
}

// number is a JSON number, or a string that holds one.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, err := strconv.ParseFloat(string(bytes.Trim(data, `" `)), 64)
	if err != nil || math.IsNaN(value) || math.Abs(value) > maxNumber {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[number]()}
	}
	*n = number(value)
	return nil
}

func (n *number) whole() *int64 {
	if n == nil {
		return nil
	}
	return new(int64(*n))
}

func (n *number) seconds(limit time.Duration) time.Duration {
	return time.Duration(min(float64(*n), limit.Seconds())) * time.Second
}

// text is a JSON string, or a number as it was written.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || unicode.IsDigit(rune(data[0])) {
		*t = text(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// description is what both a registration and a status report say about a container.
type description struct {
	ContainerID        string  `json:"container_id"`
	EndpointName       *string `json:"endpoint_name"`
	ModelName          *string `json:"model_name"`
	EndpointURL        string  `json:"endpoint_url"`
	ModelSource        *string `json:"model_source"`
	ModelVersion       *string `json:"model_version"`
	PreprocessArtifact *string `json:"preprocess_artifact"`
	InputType          *string `json:"input_type"`
	InputSize          *text   `json:"input_size"`
	// No call returns tags, so they are checked and dropped.
	Tags       []string `json:"tags"`
	SystemTags []string `json:"system_tags"`
	Reference  []struct {
		Type  string  `json:"type"`
		Value *string `json:"value"`
	} `json:"reference"`
}

func (d description) status(now time.Time) (Status, error) {
	switch {
	case d.ContainerID == "":
		return Status{}, invalid("container_id is required")
	case strings.ContainsFunc(d.ContainerID, unicode.IsControl):
		return Status{}, invalid("container_id must have no control characters")
	case d.EndpointName == nil:
		return Status{}, invalid("endpoint_name is required")
	case d.ModelName == nil:
		return Status{}, invalid("model_name is required")
	case max(len(d.ContainerID), len(*d.EndpointName), len(*d.ModelName)) > maxName:
		return Status{}, invalid("container_id, endpoint_name and model_name can have %d bytes each", maxName)
	case len(d.Reference) > maxReferences:
		return Status{}, invalid("reference can have %d entries", maxReferences)
	}
	status := Status{
		ID: d.ContainerID, EndpointName: *d.EndpointName, ModelName: *d.ModelName, URL: d.EndpointURL, LastUpdate: now,
		Details: Details{d.ModelSource, d.ModelVersion, d.PreprocessArtifact, d.InputType, (*string)(d.InputSize)},
	}
	size := len(status.URL)
	for _, field := range []*string{d.ModelSource, d.ModelVersion, d.PreprocessArtifact, d.InputType, status.InputSize} {
		if field != nil {
			size += len(*field)
		}
	}
	for _, reference := range d.Reference {
		if !slices.Contains(referenceTypes, reference.Type) || reference.Value == nil {
			return Status{}, invalid("each reference needs a value, and a type among %s", strings.Join(referenceTypes, ", "))
		}
		size += len(*reference.Value)
		status.Reference = append(status.Reference, Reference{reference.Type, *reference.Value})
	}
	if size > maxText {
		return Status{}, invalid("endpoint_url, the model's details and the references can have %d bytes together", maxText)
	}
	return status, nil
}

// statusFields is the body of a status report.
type statusFields struct {
	description
	UptimeSec   *number `json:"uptime_sec"`
	RequestsNum *number `json:"requests_num"`
	RequestsMin *number `json:"requests_min"`
	LatencyMS   *number `json:"latency_ms"`
	Machine     struct {
		CPUUsage      []number `json:"cpu_usage"`
		GPUUsage      []number `json:"gpu_usage"`
		GPUMemoryFree []number `json:"gpu_memory_free"`
		GPUMemoryUsed []number `json:"gpu_memory_used"`
		MemoryUsed    *number  `json:"memory_used"`
		MemoryFree    *number  `json:"memory_free"`
		NetworkRX     *number  `json:"network_rx"`
		NetworkTX     *number  `json:"network_tx"`
	} `json:"machine_stats"`
}

func (f statusFields) stats() Stats {
	return Stats{f.UptimeSec.whole(), f.RequestsNum.whole(), (*float64)(f.RequestsMin), f.LatencyMS.whole()}
}

// values returns the metrics that the report has data for.
func (f statusFields) values() map[sample.Metric]float64 {
	values := map[sample.Metric]float64{}
	// add adds a reported value to each of the metrics.
	add := func(value *number, convert func(float64) float64, metrics ...sample.Metric) {
		if value == nil {
			return
		}
		for _, metric := range metrics {
			values[metric] += convert(float64(*value))
		}
	}
	asSent := func(value float64) float64 { return value }
	toGB := func(megabytes float64) float64 { return megabytes / 1024 }
	add(f.RequestsNum, math.Trunc, sample.Requests)
	add(f.RequestsMin, asSent, sample.RequestsMin)
	add(f.LatencyMS, math.Trunc, sample.LatencyMS)
	add(countOf(f.Machine.CPUUsage), asSent, sample.CPUCount)
	add(countOf(f.Machine.GPUUsage), asSent, sample.GPUCount)
	add(meanOf(f.Machine.CPUUsage), asSent, sample.CPUUtil)
	add(meanOf(f.Machine.GPUUsage), asSent, sample.GPUUtil)
	add(f.Machine.MemoryUsed, toGB, sample.RAMUsed, sample.RAMTotal)
	add(f.Machine.MemoryFree, toGB, sample.RAMFree, sample.RAMTotal)
	add(meanOf(f.Machine.GPUMemoryUsed), toGB, sample.GPURAMUsed, sample.GPURAMTotal)
	add(meanOf(f.Machine.GPUMemoryFree), toGB, sample.GPURAMFree, sample.GPURAMTotal)
	add(cmp.Or(countOf(f.Machine.GPUMemoryUsed), countOf(f.Machine.GPUMemoryFree)), asSent, sample.GPURAMCards)
	add(f.Machine.NetworkRX, asSent, sample.NetworkRX)
	add(f.Machine.NetworkTX, asSent, sample.NetworkTX)
	return values
}

func countOf(list []number) *number {
	if len(list) == 0 {
		return nil
	}
	return new(number(len(list)))
}

func meanOf(list []number) *number {
	if len(list) == 0 {
		return nil
	}
	var sum number
	for _, value := range list {
		sum += value
	}
	return new(sum / number(len(list)))
}
