package jobs

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each calls do with every number below n, on at most limit goroutines at a time, and returns each call's error.
// A panic becomes the ErrCrashed of its call, and costs the others nothing. Once the context ends, no more calls begin.
func Each(ctx context.Context, n, limit int, do func(i int) error) []error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(limit)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			if ctx.Err() == nil {
				errs[i] = catchPanic(do, i)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return errs
}
