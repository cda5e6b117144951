package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Task is a use of a model that can fail while short sessions pass.
type Task struct {
	Kind TaskKind
	// Adapter is the name of the adapter, if the task is to use one.
	Adapter string
}

// TaskKind names a task in a sentence.
type TaskKind string

// TaskCheck is how a task went on one server.
type TaskCheck struct {
	Task
	Rung
}

// The tasks besides the adapters.
var (
	LongPrompts = Task{Kind: "long prompts"}
	Batches     = Task{Kind: "batches"}
	Training    = Task{Kind: "training"}
)

// tasksOf returns the tasks besides the adapters that a program's clients have. One that cannot train sends no batches either.
func tasksOf(program dialect.Dialect) []Task {
	if program.Traits().Training {
		return []Task{LongPrompts, Batches, Training}
	}
	return []Task{LongPrompts}
}

// AdapterTask returns the task of using an adapter.
func AdapterTask(name string) Task { return Task{Kind: "adapter", Adapter: name} }

// String puts the task into a sentence.
func (t Task) String() string {
	if t.Adapter != "" {
		return fmt.Sprintf("the adapter %.200s", t.Adapter)
	}
	return string(t.Kind)
}

// parts returns those of a thorough trial that bear on the task. It has passed once the first has.
func (t Task) parts() []seen.Part {
	switch t {
	case LongPrompts:
		return []seen.Part{seen.LongPrompt, seen.LaterSteps}
	case Batches:
		return []seen.Part{seen.Batch}
	case Training:
		return []seen.Part{seen.Backward, seen.Forward, seen.Gradient}
	}
	return []seen.Part{seen.AdapterPart(t.Adapter)}
}

// TaskCoverage is how far a task was tried on a model's blocks.
type TaskCoverage struct {
	Task
	// Check has passed if some server of each block has, and failed if there are Failing blocks.
	Check
	// Failing has the blocks on which every server that offers the task fails it, or one gives wrong numbers for it.
	// Untried has the others on which none has passed.
	Failing, Untried []blocks.Range
}

// judgeTasks gives a server the outcome of each task that its thorough trials have tried.
func (a *assessment) judgeTasks(s *Server, t seen.ServerTrial) {
	s.LongestSession = t.LongestSession
	if len(t.Thorough.Parts) == 0 || t.Faulty() {
		return
	}
	tasks := tasksOf(dialect.OfServer(s.Info))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Info.Adapters))) {
		tasks = append(tasks, AdapterTask(name))
	}
	for _, task := range tasks {
		var rung Rung
		if len(s.Outvoted) == 0 { // wrong output spoils every task, and is the fault to name
			rung = a.taskRung(s, t, task)
		}
		s.Tasks = append(s.Tasks, TaskCheck{task, rung})
		if rung.Cause != nil {
			a.note(s.PeerID, *rung.Cause)
		}
	}
}

func (a *assessment) taskRung(s *Server, t seen.ServerTrial, task Task) Rung {
	facts, inDoubt := s.about(), false
	facts.Text = task.String()
	for _, part := range task.parts() {
		switch attempt := t.Thorough.Parts[part]; {
		case !attempt.Repeated:
			inDoubt = inDoubt || attempt.Amiss(t.Precision)
		case attempt.Error == nil:
			return failed(attempt.Time, finding.New(finding.UseWrong, facts))
		default:
			facts.Detail = fmt.Sprintf("%.*s", maxDetail, attempt.Error.Detail)
			if class := attempt.Error.Class; class == seen.NotANumber || class == seen.Unchanged {
				return failed(attempt.Time, finding.New(finding.UseWrong, facts))
			}
			return failed(attempt.Time, finding.New(finding.UseFailed, facts))
		}
	}
	// An adapter need not touch every block, so one that changes nothing is no fault.
	if first := t.Thorough.Parts[task.parts()[0]]; a.partStillCounts(first.Time) && !first.NoEffect && !inDoubt {
		return passed(first.Time)
	}
	return Rung{}
}

// Task returns how a task went on the server.
func (s *Server) Task(task Task) Rung {
	if i := slices.IndexFunc(s.Tasks, func(c TaskCheck) bool { return c.Task == task }); i >= 0 {
		return s.Tasks[i].Rung
	}
	return Rung{}
}

// Fails reports whether the server has failed a task.
func (s *Server) Fails(task Task) bool { return s.Task(task).Outcome == Failed }

func (s *Server) announces(task Task) bool {
	return task.Adapter == "" || slices.Contains(s.Info.Adapters, task.Adapter)
}

// coverTasks fills in Tasks, and returns a finding for each that is offered on every block and fails on some. It needs Adapters.
func (m *Model) coverTasks() (lost []finding.Finding) {
	tasks := tasksOf(m.Speaks())
	for _, a := range m.Adapters {
		tasks = append(tasks, AdapterTask(a.Name))
	}
	for _, task := range tasks {
		coverage := m.coverTask(task)
		m.Tasks = append(m.Tasks, coverage)
		if coverage.Failing != nil && m.BlocksWithout(func(s *Server) bool { return s.announces(task) }) == nil {
			culprit := m.firstServer(func(s *Server) bool { return s.Works() && s.Fails(task) && s.Overlaps(coverage.Failing) })
			facts := m.about(coverage.Failing...)
			facts.Text, facts.PeerID, facts.Causes = task.String(), culprit.PeerID, []finding.Finding{*culprit.Task(task).Cause}
			lost = append(lost, finding.New(finding.UseLost, facts))
		}
	}
	return lost
}

func (m *Model) coverTask(task Task) TaskCoverage {
	type tally struct{ passed, usable, failed, wrong bool }
	c, tallies := TaskCoverage{Task: task}, make([]tally, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		if !s.Works() || !s.announces(task) {
			continue
		}
		rung := s.Task(task)
		if rung.At.After(c.At) {
			c.At = rung.At
		}
		for block := s.Start; block < s.End; block++ {
			switch b := &tallies[block]; {
			case !s.Serves(block):
			case rung.Outcome == Failed:
				b.failed, b.wrong = true, b.wrong || rung.Cause.Case == finding.UseWrong
			default:
				b.usable, b.passed = true, b.passed || rung.Outcome == Passed
			}
		}
	}
	failing := func(block int) bool { return tallies[block].wrong || (tallies[block].failed && !tallies[block].usable) }
	c.Failing = blocks.Where(m.NumBlocks, failing)
	c.Untried = blocks.Where(m.NumBlocks, func(block int) bool { return !tallies[block].passed && !failing(block) })
	if c.Failing != nil {
		c.Outcome = Failed
	} else if c.Untried == nil {
		c.Outcome = Passed
	}
	return c
}

// Task returns how far a task was tried.
func (m *Model) Task(task Task) TaskCoverage {
	if i := slices.IndexFunc(m.Tasks, func(c TaskCoverage) bool { return c.Task == task }); i >= 0 {
		return m.Tasks[i]
	}
	return TaskCoverage{Task: task}
}

// DescribeTrials says in a line how far each use was tried, and what the output was checked against. It has no text from the swarm.
// It is empty until a server has had a thorough trial.
func (m *Model) DescribeTrials() string {
	if m.firstServer(func(s *Server) bool { return s.Tasks != nil }) == nil {
		return ""
	}
	uses := map[Outcome][]string{m.Inference.Outcome: {"inference"}}
	adapters := map[Outcome]int{}
	for _, c := range m.Tasks {
		if c.Adapter == "" {
			uses[c.Outcome] = append(uses[c.Outcome], c.String())
		} else {
			adapters[c.Outcome]++
		}
	}
	var sentences []string
	for _, outcome := range []Outcome{Failed, Passed, NotChecked} {
		if n := adapters[outcome]; n == 1 {
			uses[outcome] = append(uses[outcome], "1 adapter")
		} else if n > 1 {
			uses[outcome] = append(uses[outcome], fmt.Sprintf("%d adapters", n))
		}
		if len(uses[outcome]) > 0 {
			label := map[Outcome]string{Failed: "Failed", Passed: "Passed", NotChecked: "Not tried on all blocks"}[outcome]
			sentences = append(sentences, fmt.Sprintf("%s: %s.", label, strings.Join(uses[outcome], ", ")))
		}
	}
	checked := cmp.Or(DescribeChecked(m.CheckedAgainst(), m.NumBlocks), "nothing yet")
	return strings.Join(append(sentences, "Output was checked against "+checked+"."), " ")
}

// DescribeChecked lists what the output of so many blocks was checked against: "the model's weights on blocks 0–3, and itself on blocks 4–7".
func DescribeChecked(all []Checked, numBlocks int) string {
	var phrases []string
	for _, c := range all {
		phrase := c.Against.Words()
		if blocks.Count(c.Blocks) < numBlocks {
			phrase += " on " + blocks.Describe(c.Blocks...)
		}
		phrases = append(phrases, phrase)
	}
	return strings.Join(phrases, ", and ")
}
