package olm_test

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/internal/operators/olm"
)

const (
	csvFile = "manifests/csv.yaml"
	crdFile = "manifests/crd.yaml"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// edit is a replacement in a file. With no old text it adds to the file's end.
type edit struct{ file, old, new string }

var asConversion = edit{
	csvFile,
	"type: ValidatingAdmissionWebhook",
	"type: ConversionWebhook\n      conversionCRDs: [postcards.postcard.example.com]",
}

func example(t require.TestingT, name string, edits ...edit) fstest.MapFS {
	source, files := os.DirFS("../../../examples/operators/bundles/"+name), fstest.MapFS{}
	names, err := fs.Glob(source, "*/*")
	require.NoError(t, err)
	for _, name := range names {
		content, err := fs.ReadFile(source, name)
		require.NoError(t, err)
		files[name] = &fstest.MapFile{Data: content}
	}
	for _, e := range edits {
		var content string
		if file := files[e.file]; file != nil {
			content = string(file.Data)
		}
		require.Contains(t, content, e.old)
		if e.old == "" {
			content += e.new
		} else {
			content = strings.ReplaceAll(content, e.old, e.new)
		}
		files[e.file] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

func render(t require.TestingT, files fs.FS, options olm.Options) *olm.Plan {
	bundle, err := olm.Parse(files)
	require.NoError(t, err)
	options.Namespace, options.Now = "ops", now
	plan, err := olm.Render(bundle, options)
	require.NoError(t, err)
	return plan
}

func outline(plan *olm.Plan) (lines []string) {
	for at, stage := range plan.Stages {
		for _, obj := range stage {
			lines = append(lines,
				strconv.Itoa(at)+" "+obj.GetKind()+" "+strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/"))
		}
	}
	return lines
}

func ofKind(plan *olm.Plan, kind string) (found []*unstructured.Unstructured) {
	for _, obj := range plan.Objects() {
		if obj.GetKind() == kind {
			found = append(found, obj)
		}
	}
	return found
}

// last returns the last object of a kind.
func last[T any](t require.TestingT, plan *olm.Plan, kind string) (typed T) {
	found := ofKind(plan, kind)
	require.NotEmpty(t, found, kind)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(found[len(found)-1].Object, &typed))
	return typed
}
