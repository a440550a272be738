package ruleengine

import (
	"slices"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// maxIdleSubjects is the most subjects for which a queue keeps room until the next event.
const maxIdleSubjects = 64

// task is one check to run.
type task struct {
	rule    string
	subject state.Subject
}

// queue holds the checks that are yet to run, in order and each once. An event calls for a dozen checks of one subject,
// and a change to an instance for as many of every Application, so it numbers the rules and the subjects and hashes a
// subject only once. The zero value is empty.
type queue struct {
	rules    []string
	subjects []state.Subject
	numbers  map[state.Subject]int32
	// tasks holds the checks since the last reset, of which the first few are done.
	tasks []numberedTask
	done  int
	// waiting says, by rule and then by subject, which checks are among the tasks that are not done.
	waiting [][]bool
}

type numberedTask struct{ rule, subject int32 }

// ruleNumber returns a number that stands for the rule for good.
func (q *queue) ruleNumber(name string) int32 {
	number := slices.Index(q.rules, name)
	if number < 0 {
		number, q.rules, q.waiting = len(q.rules), append(q.rules, name), append(q.waiting, nil)
	}
	return int32(number)
}

// subjectNumber returns a number that stands for the subject until the next reset.
func (q *queue) subjectNumber(subject state.Subject) int32 {
	number, known := q.numbers[subject]
	if !known {
		if q.numbers == nil {
			q.numbers = map[state.Subject]int32{}
		}
		number, q.subjects = int32(len(q.subjects)), append(q.subjects, subject)
		q.numbers[subject] = number
	}
	return number
}

// add queues a check, unless it is waiting already.
func (q *queue) add(rule, subject int32) {
	for len(q.waiting[rule]) <= int(subject) {
		q.waiting[rule] = append(q.waiting[rule], false)
	}
	if !q.waiting[rule][subject] {
		q.waiting[rule][subject] = true
		q.tasks = append(q.tasks, numberedTask{rule, subject})
	}
}

// next takes the check that has waited longest. It can then be queued again.
func (q *queue) next() (t task, found bool) {
	if q.done == len(q.tasks) {
		return task{}, false
	}
	first := q.tasks[q.done]
	q.done++
	q.waiting[first.rule][first.subject] = false
	return task{q.rules[first.rule], q.subjects[first.subject]}, true
}

// reset drops any checks that are left, and the subjects' numbers.
func (q *queue) reset() {
	// A map never shrinks, and clearing a large one at every event would be slow.
	if len(q.subjects) > maxIdleSubjects || q.done < len(q.tasks) {
		*q = queue{rules: q.rules, waiting: make([][]bool, len(q.rules))}
	}
	clear(q.numbers)
	q.subjects, q.tasks, q.done = q.subjects[:0], q.tasks[:0], 0
}
