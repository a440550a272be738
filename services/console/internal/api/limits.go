package api

import (
	"context"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// The limits of every request, after decompression.
const (
	maxRequestBytes = 64 << 10
	maxStringBytes  = 2 << 10
	maxListItems    = 100
)

func limitFields(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		if message, ok := request.Any().(proto.Message); ok {
			if err := checkMessage(message.ProtoReflect()); err != nil {
				return nil, err
			}
		}
		return next(ctx, request)
	}
}

func checkMessage(m protoreflect.Message) (err error) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case !field.IsList():
			err = checkValue(field, value)
		case value.List().Len() > maxListItems:
			err = invalid("%s has more than %d items", field.Name(), maxListItems)
		default:
			for i := 0; i < value.List().Len() && err == nil; i++ {
				err = checkValue(field, value.List().Get(i))
			}
		}
		return err == nil
	})
	return err
}

func checkValue(field protoreflect.FieldDescriptor, value protoreflect.Value) error {
	switch v := value.Interface().(type) {
	case string:
		if len(v) > maxStringBytes {
			return invalid("%s is longer than %d bytes", field.Name(), maxStringBytes)
		}
	case protoreflect.Message:
		if stamp, ok := v.Interface().(*timestamppb.Timestamp); ok && !stamp.IsValid() {
			return invalid("%s is not a time", field.Name())
		}
		return checkMessage(v)
	}
	return nil
}

// pagedRequest is a request for a list.
type pagedRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// pageOf takes a size over the limit for the limit.
func pageOf(r pagedRequest) (query.PageRequest, error) {
	size := int(r.GetPageSize())
	switch {
	case size < 0:
		return query.PageRequest{}, invalid("page_size cannot be negative")
	case size == 0:
		size = query.DefaultPageSize
	}
	return query.PageRequest{Size: min(size, query.MaxPageSize), Token: r.GetPageToken()}, nil
}
