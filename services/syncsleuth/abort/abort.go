// Package abort removes a run from a cluster, with the caller's own credentials.
package abort

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"

	"github.com/syncsleuth/syncsleuth/services/syncsleuth/locate"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/testworkflow"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// helperKinds lists what Testkube makes for an execution without giving it an owner.
var helperKinds = []observe.Kind{
	observe.Jobs,
	observe.Pods,
	observe.ConfigMaps,
	{Version: "v1", Kind: "Secret", Resource: "secrets"},
	{Version: "v1", Kind: "PersistentVolumeClaim", Resource: "persistentvolumeclaims"},
}

// undoPatience bounds the one request that is still made after Ctrl-C.
const undoPatience = 5 * time.Second

// Plan is what aborting a run deletes. The garbage collector then takes whatever these objects own.
type Plan struct {
	// Run is nil if only helpers are left.
	Run     *locate.Object
	Helpers []locate.Object
	// Warnings has a sentence for each kind of helper that could not be looked for.
	Warnings []string

	client metadata.Interface
}

// Prepare changes nothing. It returns locate.ErrNotFound if there is nothing to delete.
func Prepare(ctx context.Context, client metadata.Interface, ref locate.Ref) (*Plan, error) {
	plan, execution := &Plan{client: client}, ref.Name
	object, err := locate.InCluster(ctx, client, ref)
	switch {
	case err == nil:
		plan.Run = &object
		execution = cmp.Or(object.Labels[testworkflow.ResourceLabel], object.Labels[testworkflow.OldResourceLabel])
	case !errors.Is(err, locate.ErrNotFound):
		return nil, err
	}
	if execution != "" && len(validation.IsValidLabelValue(execution)) == 0 {
		for _, kind := range helperKinds {
			if err := plan.addHelpers(ctx, kind, ref.Namespace, execution); apierrors.IsForbidden(err) {
				plan.Warnings = append(plan.Warnings, fmt.Sprintf("You may not list %s, so any that serve the run will stay.", kind.Resource))
			} else if err != nil {
				return nil, fmt.Errorf("look for the run's %s: %w", kind.Resource, err)
			}
		}
	}
	if plan.Run == nil && len(plan.Helpers) == 0 {
		return nil, err
	}
	return plan, nil
}

func (p *Plan) addHelpers(ctx context.Context, kind observe.Kind, namespace, execution string) error {
	for _, label := range []string{testworkflow.RootLabel, testworkflow.ResourceLabel, testworkflow.OldRootLabel, testworkflow.OldResourceLabel} {
		list, err := locate.Resource(p.client, kind, namespace).List(ctx, metav1.ListOptions{LabelSelector: label + "=" + execution})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			known := slices.ContainsFunc(p.Objects(), func(o locate.Object) bool { return o.UID == item.UID })
			if !known && len(item.OwnerReferences) == 0 {
				p.Helpers = append(p.Helpers, locate.Object{ObjectMeta: item.ObjectMeta, Kind: kind})
			}
		}
	}
	return nil
}

// Objects lists the run's own object, then its helpers.
func (p *Plan) Objects() []locate.Object {
	if p.Run == nil {
		return p.Helpers
	}
	return append([]locate.Object{*p.Run}, p.Helpers...)
}

// Execute deletes the very objects that were planned, never later ones of the same name, and reports each step.
func (p *Plan) Execute(ctx context.Context, report func(string)) error {
	if p.Run != nil {
		if err := p.mark(ctx, `"true"`); apierrors.IsForbidden(err) {
			report("You may not annotate " + p.Run.String() + ", so it will show as deleted, not as cancelled.")
		} else if err != nil && !gone(err) && !apierrors.IsInvalid(err) {
			return fmt.Errorf("annotate %s: %w", p.Run, err)
		}
	}
	var errs error
	// The API's default for a Job would leave its pods running.
	background := metav1.DeletePropagationBackground
	for i, object := range p.Objects() {
		err := locate.Resource(p.client, object.Kind, object.Namespace).Delete(ctx, object.Name,
			metav1.DeleteOptions{PropagationPolicy: &background, Preconditions: &metav1.Preconditions{UID: &object.UID}})
		switch {
		case err == nil:
			report("Deleted " + object.String())
		case gone(err):
			report(object.String() + " was already gone")
		case i == 0 && p.Run != nil:
			// A run that goes on keeps its helpers, and loses the mark that would excuse a later kill.
			undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoPatience)
			_ = p.mark(undo, "null")
			cancel()
			return fmt.Errorf("delete %s: %w", object, err)
		default:
			errs = errors.Join(errs, fmt.Errorf("delete %s: %w", object, err))
		}
	}
	return errs
}

// mark sets the annotation that tells the watcher of the abort. The UID makes it fail on another object.
func (p *Plan) mark(ctx context.Context, value string) error {
	patch := fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:%s}}}`, p.Run.UID, engines.AbortedAnnotation, value)
	_, err := locate.Resource(p.client, p.Run.Kind, p.Run.Namespace).Patch(ctx, p.Run.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func gone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }
