// Package schema holds the JSON Schema of the configuration file. Its test generates it from the types of package
// config and their comments, which keeps the generator out of the binary.
package schema

import _ "embed"

//go:generate go test -run TestSchemaIsCurrent -update

// JSON is the schema. go:embed cannot reach deploy/config.schema.json, so this is a copy.
//
//go:embed config.schema.json
var JSON string
