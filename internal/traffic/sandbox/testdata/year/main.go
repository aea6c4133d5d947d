// Year prints the year, and imports little so that it is quick to build for another architecture.
package main

import "time"

func main() { println(time.Now().UTC().Year()) }
