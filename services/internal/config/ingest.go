package config

import "errors"

// Ingest is the `ingest` section. It holds only limits: --ingest-listen and a token turn ingest on.
type Ingest struct {
	// MaxBodyBytes is the size of the largest request. The default is 4194304, which is 4 MiB, and the most is 64 MiB.
	MaxBodyBytes int `yaml:"maxBodyBytes" json:"maxBodyBytes,omitempty"`
	// RequestsPerSecond is the rate that each route takes, in bursts of up to twice as many. The default is 100.
	RequestsPerSecond int `yaml:"requestsPerSecond" json:"requestsPerSecond,omitempty"`
}

func (i Ingest) validate() error {
	if i.MaxBodyBytes < 0 || i.MaxBodyBytes > 64<<20 {
		return errors.New("maxBodyBytes must be between 1 and 67108864")
	}
	if i.RequestsPerSecond < 0 || i.RequestsPerSecond > 100_000 {
		return errors.New("requestsPerSecond must be between 1 and 100000")
	}
	return nil
}
