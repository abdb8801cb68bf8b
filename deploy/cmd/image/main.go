// Command image packs builds of pawl into an OCI archive, with an image for each architecture.
// It needs neither Docker nor a base image, and the same input always gives the same bytes.
package main

import (
	"flag"
	"fmt"
	"log"
)

func main() {
	log.SetFlags(0)
	name := flag.String("name", "", "REPOSITORY:TAG under which the image is loaded")
	output := flag.String("output", "", "Archive to write")
	flag.Parse()
	if *name == "" || *output == "" || flag.NArg() == 0 {
		log.Fatal("usage: image -name REPOSITORY:TAG -output FILE BINARY...")
	}
	index, err := buildIndex(flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	if err := writeArchive(*output, *name, index); err != nil {
		log.Fatal(err)
	}
	digest, err := index.Digest()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s has %s@%s\n", *output, *name, digest)
}
