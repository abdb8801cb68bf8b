// Command registry serves the example operators' images on loopback.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"pawl.dev/pawl/test/registry"
)

func main() {
	listen := flag.String("listen", "", "the address, on loopback")
	folder := flag.String("operators", "", "the folder that holds catalog/ and bundles/")
	flag.Parse()
	if err := serve(*listen, *folder); err != nil {
		log.Fatal(err)
	}
}

func serve(address, folder string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := registry.Start(registry.Options{Address: address})
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err := r.PushOperators("catalog:latest", os.DirFS(filepath.Join(folder, "catalog")),
		os.DirFS(filepath.Join(folder, "bundles"))); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
