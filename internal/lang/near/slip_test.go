package near

import (
	"strings"
	"testing"
)

//nolint:misspell // The misspellings are what is tested.
func TestIsSlip(t *testing.T) {
	for want, pairs := range map[bool]string{
		true: `Bankrupt/bankrupt BANKRUPT/bankrupt promoCode/promo_code promocode/promo_code promo-code/promo_code
			ÂGE/âge bankrupcy/bankruptcy bankrput/bankrupt bankrupts/bankrupt bancrupt/bankrupt ankrupt/bankrupt
			vankrupt/bankrupt debt/debts zpi/zip zipp/zip aeg/age incme/income incone/income claim/claims tir/tier
			promo_cod/promo_code promocod/promo_code promoCdoe/promo_code bankrupsy/bankruptcy adress/address
			line1/line_1 bankrupcy/bankrupt credt_scor/credit_score anual_income/annual_income`,
		false: `zip/zip date/rate tip/zip wage/age page/age tax/max max_age/min_age loan_min/loan_max line_1/line_2
			income2/income coborrower/borrower coapplicant_income/applicant_income start_rate/start_date
			plan_a/plan_b plan_a/plan price_x/price x/y id/ip height/weight discounted/discount name/game
			insured/insurer_id size/side county/country payee/payer insurer_name/insured_name contact_id/contract_id`,
	} {
		for pair := range strings.FieldsSeq(pairs) {
			given, name, _ := strings.Cut(pair, "/")
			if IsSlip(given, name) != want {
				t.Errorf("IsSlip(%q, %q) is not %t", given, name, want)
			}
		}
	}
}
