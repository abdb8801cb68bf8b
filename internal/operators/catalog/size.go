package catalog

import (
	"compress/gzip"
	"io"
)

// unpackedSize measures a file before it is parsed, which takes far longer. It leaves the file where it was, and returns 0 for a pipe.
func unpackedSize(file io.ReadSeeker) int64 {
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	// What has sought once can do so again, and a file that cannot be read fails when it is parsed.
	unzipped := gunzippedSize(file)
	end, _ := file.Seek(0, io.SeekEnd)
	_, _ = file.Seek(start, io.SeekStart)
	return max(end-start, unzipped)
}

// gunzippedSize counts up to just past the limit. It returns 0 for what is not compressed.
func gunzippedSize(file io.Reader) int64 {
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return 0
	}
	size, _ := io.CopyN(io.Discard, unzipped, MaxBytes+1) // A broken stream is reported when it is parsed.
	return size
}
