package contract

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
)

const openAPIFile = "../../services/console/internal/api/openapi.json"

// object is a part of the OpenAPI document.
type object map[string]any

func TestTheOpenAPIDocumentIsThatOfTheProtos(t *testing.T) {
	service := consolev1.File_syncsleuth_console_v1_console_proto.Services().Get(0)
	d := definer{
		prefix: "#/components/schemas/", comments: protoComments(t),
		name: func(d protoreflect.Descriptor) string { return string(d.FullName()) },
		all: definitions{"Error": {Type: "object", Properties: definitions{
			"code":    {Type: "string", Examples: []string{"invalid_argument", "not_found", "permission_denied"}},
			"message": {Type: "string"},
		}}},
	}
	content := func(s *schema) object { return object{"application/json": object{"schema": s}} }
	paths := object{}
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		assert.NotEmpty(t, d.comments[method.FullName()], "%s has no comment", method.Name())
		paths["/"+string(service.FullName())+"/"+string(method.Name())] = object{"post": object{
			"operationId": method.Name(),
			"description": d.comments[method.FullName()],
			"requestBody": object{"required": true, "content": content(d.message(method.Input()))},
			"responses": object{
				"200":     object{"description": "The answer.", "content": content(d.message(method.Output()))},
				"default": object{"description": "An error.", "content": content(&schema{Ref: d.prefix + "Error"})},
			},
		}}
	}
	want, err := json.MarshalIndent(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "syncsleuth console", "version": "v1", "description": d.comments[service.FullName()]},
		"paths":    paths,
		"security": []object{{"token": []string{}}},
		"components": object{
			"schemas":         d.all,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}, "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(openAPIFile, append(want, '\n'), 0o600))
	}
	got, err := os.ReadFile(openAPIFile)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got), "run: go test ./tests/contract -update")
}

var (
	protoPackage = regexp.MustCompile(`^package (\S+);`)
	protoType    = regexp.MustCompile(`^(?:message|enum|service) (\w+)`)
	protoMember  = regexp.MustCompile(`^  (?:rpc (\w+)|.*?(\w+) = \d+;)`)
)

// protoComments reads the comment above each declaration, which generated code does not keep. It relies on the layout
// that buf format gives, and on there being no nested message.
func protoComments(t *testing.T) map[protoreflect.FullName]string {
	events, _ := filepath.Glob("../../proto/syncsleuth/v1/*.proto")
	console, _ := filepath.Glob("../../proto/syncsleuth/console/v1/*.proto")
	comments := map[protoreflect.FullName]string{}
	for _, file := range append(events, console...) {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var pkg, parent protoreflect.FullName
		var words []string
		for line := range strings.Lines(string(text)) {
			if comment, ok := strings.CutPrefix(strings.TrimSpace(line), "//"); ok {
				words = append(words, strings.Fields(comment)...)
				continue
			}
			if found := protoPackage.FindStringSubmatch(line); found != nil {
				pkg = protoreflect.FullName(found[1])
			} else if found := protoType.FindStringSubmatch(line); found != nil {
				parent = pkg.Append(protoreflect.Name(found[1]))
				comments[parent] = strings.Join(words, " ")
			} else if found := protoMember.FindStringSubmatch(line); found != nil {
				comments[parent.Append(protoreflect.Name(found[1]+found[2]))] = strings.Join(words, " ")
			}
			words = nil
		}
	}
	return comments
}
