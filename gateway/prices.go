package gateway

import (
	"fmt"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/team"
)

// checkPrices refuses a cap in dollars that a model of unknown price would slip past.
func checkPrices(t *team.Team) error {
	for name, capped := range t.CappedModels() {
		if m := t.Models[name]; m.Price == nil && model.Lookup(m.Provider, m.Model, m.BaseURL).Price == nil {
			return fmt.Errorf("models.%s: its price is unknown, so %s could not be kept; add price: {input: USD, output: USD}, per million tokens", name, capped)
		}
	}
	return nil
}
