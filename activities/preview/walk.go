package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"pawl.dev/pawl/internal/plan"
	"pawl.dev/pawl/internal/step"
)

// Visitor takes the place of Temporal for the steps of a workflow.
type Visitor interface {
	// Do reports whether the step got done. Output is nil, or receives the result's Output.
	Do(summary string, activity, input, output any) (step.Result, bool)
	Skip(summary, why string)
}

// walk is one trip through the steps of one run.
type walk struct {
	*Activities
	ctx context.Context
	job *job
}

func (w *walk) Skip(summary, why string) { w.job.record(summary, step.Result{}, nil, []string{why}) }

func (w *walk) Do(summary string, activity, input, output any) (step.Result, bool) {
	ctx, remarks := plan.WithRemarks(w.ctx)
	result, err := w.call(ctx, activity, input)
	if err == nil && output != nil {
		var encoded []byte
		if encoded, err = json.Marshal(result.Output); err == nil {
			err = json.Unmarshal(encoded, output)
		}
	}
	notes, standIns := remarks.Take()
	w.job.standIns = append(w.job.standIns, standIns...)
	w.job.record(summary, result, err, notes)
	return result, err == nil && result.Waiting == nil
}

// call runs the worker's instance of an activity, which a workflow names by a method of a nil pointer.
func (w *walk) call(ctx context.Context, activity, input any) (step.Result, error) {
	name := runtime.FuncForPC(reflect.ValueOf(activity).Pointer()).Name()
	name = strings.TrimSuffix(name[strings.LastIndex(name, ".")+1:], "-fm")
	method, found := w.method(name)
	dry := reflect.New(reflect.TypeOf(input)).Elem()
	if dry.Set(reflect.ValueOf(input)); !found || dry.Kind() != reflect.Struct || !dry.FieldByName("DryRun").IsValid() {
		return step.Result{}, step.Permanent("InternalError", "the step %s has no dry run", name)
	}
	dry.FieldByName("DryRun").SetBool(true)
	returned := method.Call([]reflect.Value{reflect.ValueOf(ctx), dry})
	result, _ := returned[0].Interface().(step.Result)
	err, _ := returned[1].Interface().(error)
	return result, err
}

// guarded keeps a fault in one object's steps from ending the worker.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(err, fmt.Errorf("its steps cannot be walked: %v", cause))
		}
	}()
	return work()
}
