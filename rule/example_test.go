package rule_test

import (
	"context"
	"fmt"

	"github.com/reprise/reprise/rule"
)

func ExampleCompile() {
	program, err := rule.Compile("late.dvl", []byte(`
inputs:
  waiver code

Ask "Which hire is being closed?" as hire
Require hire has fields due, returned, day_rate otherwise fail with "Hire record incomplete"

late days equals days between due of hire and returned of hire
If late days is at most 0 or waiver code is not blank:
  Respond with record with "clear" as outcome and 0 as charge

rate equals day_rate of hire
charge equals round rate times late days times 1.15 to 2 decimal places rounding half up
outcome equals "bill"
outcome equals "refer" if charge > 500
Respond with record with outcome as outcome and charge as charge
`), rule.Limits{})
	if err != nil {
		fmt.Println(err)
		return
	}
	input := `{"hire":{"due":"2027-03-01","returned":"2027-03-04","day_rate":42.50}}`
	result, err := program.Run(context.Background(), []byte(input), rule.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Status, string(result.Response))
	// Output: responded {"charge":146.63,"outcome":"bill"}
}
