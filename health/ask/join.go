package ask

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/balance"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/sizing"
)

// Offer is what a volunteer has. With neither Blocks nor Memory, the answer is only a command that leaves all to the server.
type Offer struct {
	// Blocks wins over Memory, which is the GPU's, in GiB.
	Blocks int
	Memory float64
	// Quantisation is empty for that of the operator's flags, or else the program's default.
	Quantisation sizing.Quantisation
}

// Joining says what a new server would hold, and how to start it.
type Joining struct {
	Model string `json:"model"`
	blocks.Range
	Blocks   int      `json:"blocks" doc:"How many blocks it holds. Unless it is pinned, start and end are where it would go now."`
	Pinned   bool     `json:"pinned" doc:"The command fixes the blocks, to fill a gap or since the program needs that."`
	Fills    int      `json:"fills" doc:"How many of its blocks have no server now."`
	Download *int64   `json:"download_bytes" doc:"The least that it downloads; null unless the monitor has the model's config.json."`
	Assumed  float64  `json:"assumed_throughput" doc:"The median of the model's servers in tokens a second, or 0 if they announce none."`
	Before   float64  `json:"weakest_before" doc:"The weakest block's throughput now, counting servers that are loading."`
	After    float64  `json:"weakest_after" doc:"The same with the new server, at the assumed throughput."`
	Gain     float64  `json:"gain"`
	Adapters []string `json:"adapters" doc:"Those that the command loads, as working servers announce them."`
	Notes    []string `json:"notes" doc:"What the volunteer should know, such as what pinning costs."`

	Command       string `json:"command" doc:"A shell command that starts the server."`
	RouterCommand string `json:"command_behind_router" doc:"The same with a fixed port and a placeholder for the public address."`
}

// Join answers a volunteer. An error that is no ErrUnknown says what is wrong with the offer.
func Join(m *judge.Model, offer Offer, operator Operator) (Joining, error) {
	if err := checkKnown(m); err != nil {
		return Joining{}, err
	}
	program := m.Speaks()
	traits := program.Traits()
	room, err := offer.room(m, traits, operator)
	if err != nil {
		return Joining{}, err
	}
	j := Joining{Model: m.Prefix, Adapters: []string{}, Notes: []string{}}
	if traits.Flags.Adapters != "" {
		j.Adapters = append(j.Adapters, swarmAdapters(m)...)
	}
	if room > 0 {
		if err := j.place(m, room); err != nil {
			return Joining{}, err
		}
	}
	join := operator.join(m, blocks.Range{}, option(traits.Flags.Adapters, j.Adapters...))
	if offer.Quantisation != "" {
		join.Options = append(join.Options, option(traits.Flags.Quant, string(offer.Quantisation))...)
	}
	switch {
	case j.Pinned:
		join.Span = dialect.Span(j.Range)
	case offer.Blocks > 0:
		join.Options = append(join.Options, option(traits.Flags.NumBlocks, strconv.Itoa(room))...)
	}
	j.Command = program.Command(join)
	join.BehindRouter = true
	j.RouterCommand = program.Command(join)
	j.explain(offer, traits)
	return j, nil
}

// room returns how many blocks the server can hold, or 0 if that is left to it.
func (o Offer) room(m *judge.Model, traits dialect.Traits, operator Operator) (int, error) {
	switch {
	case o.Blocks < 0 || o.Blocks > m.NumBlocks:
		return 0, fmt.Errorf("the number of blocks must be from 1 to %d, the length of this model", m.NumBlocks)
	case o.Quantisation != "" && !o.Quantisation.Known():
		return 0, sizing.ErrQuantisation
	case o.Blocks > 0:
		return o.Blocks, nil
	case o.Memory == 0 && traits.WholeSpans: // its own choice would not tile
		return min(defaultWholeSpan, m.NumBlocks), nil
	case o.Memory == 0:
		return 0, nil
	case m.Shape == nil:
		return 0, errors.New("the monitor lacks this model's config.json, which its operator can give with --weights, so give a number of blocks")
	}
	server := sizing.Server{Memory: o.Memory, Quantisation: sizing.Unquantised}
	if traits.Flags.Quant != "" {
		server.Quantisation = cmp.Or(o.Quantisation, sizing.Quantisation(operator.value(traits.Flags.Quant)))
	}
	server.CacheTokens, _ = strconv.Atoi(operator.value(traits.Flags.Cache)) // without a number, the default holds
	room, err := sizing.Blocks(*m.Shape, server)
	if err == nil && room == 0 {
		err = fmt.Errorf("not one block of this model fits in %g GiB", o.Memory)
	}
	return min(room, m.NumBlocks), err
}

// defaultWholeSpan is the size that a KwaaiNet node is set up for at first.
const defaultWholeSpan = 8

// value returns what the operator's flags give one flag, or "".
func (o Operator) value(flag string) string {
	value := ""
	for i, word := range o.Flags {
		if joined, ok := strings.CutPrefix(word, flag+"="); ok {
			value = joined
		} else if word == flag && i+1 < len(o.Flags) {
			value = o.Flags[i+1]
		}
	}
	return value
}

// place chooses the blocks, and works out what they gain.
func (j *Joining) place(m *judge.Model, room int) error {
	layout, _ := m.Spread()
	program := m.Speaks()
	if j.Pinned = program.Traits().WholeSpans; j.Pinned {
		choices := program.Choices(m.Offered(), room, m.NumBlocks)
		if len(choices) == 0 {
			return fmt.Errorf("no span of up to %d blocks that %s takes would fit with the others", room, program.Traits().Title)
		}
		j.Range = blocks.Range(choices[0])
	} else {
		throughputs := make([]float64, m.NumBlocks)
		for block := range throughputs {
			throughputs[block] = m.Blocks[block].Throughput
		}
		j.Start = balance.WeakestWindow(throughputs, room)
		j.End = j.Start + room
	}
	for block := range blocks.Each(j.Shared(m.Missing)) {
		j.Fills++
		// The server itself would count a broken server's blocks as covered. Those that someone is loading need no pin.
		j.Pinned = j.Pinned || m.Blocks[block].Joining == 0
	}
	j.Blocks, j.Download = j.Len(), download(m, j.Len())
	j.Assumed, j.Before = medianThroughput(layout), layout.Weakest()
	layout.Spans = append(layout.Spans, balance.Span{Start: j.Start, End: j.End, Throughput: j.Assumed})
	j.After = layout.Weakest()
	j.Gain = j.After - j.Before
	return nil
}

// medianThroughput leaves out servers that announce none.
func medianThroughput(layout balance.Layout) float64 {
	var all []float64
	for _, span := range layout.Spans {
		if span.Throughput > 0 {
			all = append(all, span.Throughput)
		}
	}
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return all[(len(all)-1)/2]
}

func (j *Joining) explain(offer Offer, traits dialect.Traits) {
	switch {
	case traits.WholeSpans:
		j.Notes = append(j.Notes, "The command pins the blocks, since spans must meet exactly, and the node's own choice does not see to that.")
		if taken := j.End - j.Start; taken < offer.Blocks {
			j.Notes = append(j.Notes, fmt.Sprintf("It takes %d of the %d blocks that you offer, since only some lengths of span are allowed and fit.", taken, offer.Blocks))
		}
	case j.Pinned:
		j.Notes = append(j.Notes, "The command pins the blocks to fill a gap. That turns off the server's own sizing and balancing: "+
			"it will not fit itself to the GPU, nor move when the swarm changes. Once others hold these blocks, start it without the pin.")
	case offer.Blocks > 0:
		j.Notes = append(j.Notes, "The server takes the weakest blocks when it starts, and moves by itself when the swarm changes.")
	default:
		j.Notes = append(j.Notes, "The server fills the GPU, takes the weakest blocks when it starts, and moves by itself when the swarm changes.")
	}
	if offer.Blocks == 0 && offer.Memory > 0 && len(j.Adapters) > 0 {
		j.Notes = append(j.Notes, "Adapters take some memory too, which can cost a block or two.")
	}
}
