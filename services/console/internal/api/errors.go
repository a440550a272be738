package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"connectrpc.com/connect"

	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func invalid(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// coded gives an error its code. One that the request did not cause goes to the log, and not to the caller.
func coded(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, actions.ErrNotFound), errors.As(err, new(query.NotFoundError)):
		return connect.NewError(connect.CodeNotFound, err)
	case errors.Is(err, actions.ErrInvalid), errors.Is(err, query.ErrInvalid), errors.As(err, new(query.AmbiguousError)):
		return connect.NewError(connect.CodeInvalidArgument, err)
	case errors.Is(err, actions.ErrForbidden):
		return connect.NewError(connect.CodePermissionDenied, err)
	case errors.Is(err, query.ErrUnavailable):
		return connect.NewError(connect.CodeUnavailable, query.ErrUnavailable)
	}
	slog.ErrorContext(ctx, "a request to the API failed", "error", err)
	return connect.NewError(connect.CodeInternal, errors.New("the request failed, and the console's log says why"))
}
