package index

import (
	"encoding/binary"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func summaryTexts(s *query.DeploySummary) [8]*string {
	app := &s.Application
	return [...]*string{&s.Partition, &s.Cluster, &s.Project, &app.Cluster, &app.Namespace, &app.Name, &s.Rule, &s.Cause}
}

// The flags of an encoded summary.
const (
	hasDuration = 1 << iota
	inIncident
)

// encodeSummary gives the start, the numbers and the lengths of the texts as varints, and then the texts.
func encodeSummary(s query.DeploySummary) []byte {
	var flags int64
	if s.HasDuration {
		flags |= hasDuration
	}
	if s.InIncident {
		flags |= inIncident
	}
	data := appendTime(make([]byte, 0, 128), s.Started)
	for _, number := range []int64{flags, int64(s.Outcome), int64(s.ToHealthy), s.Failed, s.Recovered} {
		data = binary.AppendVarint(data, number)
	}
	for _, text := range summaryTexts(&s) {
		data = binary.AppendVarint(data, int64(len(*text)))
	}
	for _, text := range summaryTexts(&s) {
		data = append(data, *text...)
	}
	return data
}

// decodeSummary keeps no reference to data.
func decodeSummary(data []byte, s *query.DeploySummary) error {
	if len(data) < timeSize {
		return errDamaged
	}
	s.Started, data = readTime(data), data[timeSize:]
	var numbers [5 + 8]int64
	for i := range numbers {
		number, size := binary.Varint(data)
		if size <= 0 {
			return errDamaged
		}
		numbers[i], data = number, data[size:]
	}
	s.HasDuration, s.InIncident = numbers[0]&hasDuration != 0, numbers[0]&inIncident != 0
	s.Outcome, s.ToHealthy = v1.DeployOutcome(numbers[1]), time.Duration(numbers[2])
	s.Failed, s.Recovered = numbers[3], numbers[4]
	rest := string(data)
	for i, text := range summaryTexts(s) {
		length := numbers[5+i]
		if length < 0 || length > int64(len(rest)) {
			return errDamaged
		}
		*text, rest = rest[:length], rest[length:]
	}
	return nil
}
