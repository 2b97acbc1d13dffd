package settings

import (
	"errors"
	"math"
	"os"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// A Price holds a model's rates in dollars per million tokens. A nil rate is
// unknown, which is not the same as free.
type Price struct{ Input, Output, CacheRead, CacheWrite *float64 }

// Prices holds a Price for each model.
type Prices map[string]Price

// LoadPrices reads a JSON or YAML file that maps models to their rates. With an error it returns the
// prices that it could read.
func LoadPrices(path string) (Prices, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	prices, faults := f.prices(f.root)
	return prices, errors.Join(faults...)
}

// prices reads a table. A model whose entry has a mistake is left out.
func (f file) prices(n *yaml.Node) (Prices, []error) {
	prices := Prices{}
	err := f.pairs(n, func(key, value *yaml.Node) error {
		model, err := f.text(key)
		if err != nil {
			return err
		}
		if _, twice := prices[model]; twice {
			return f.errorf(key, "the model %q is given twice", model)
		}
		if value.Kind != yaml.MappingNode {
			return f.errorf(value, `the price of %q must look like {"input": 3, "output": 15}`, model)
		}
		var p Price
		err = f.fields(value, []field{
			f.rate(model, "input", &p.Input), f.rate(model, "output", &p.Output),
			f.rate(model, "cacheRead", &p.CacheRead), f.rate(model, "cacheWrite", &p.CacheWrite),
		})
		if err == nil {
			prices[model] = p
		}
		return err
	})
	return prices, split(err)
}

func (f file) rate(model, key string, into **float64) field {
	return field{key, func(n *yaml.Node) error {
		if isEmpty(n) {
			return nil
		}
		rate, err := strconv.ParseFloat(n.Value, 64)
		if err != nil || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
			return f.errorf(n, "the %s rate of %q is %q: give dollars per million tokens as a number, 0 or more", key,
				model, n.Value)
		}
		*into = &rate
		return nil
	}}
}
