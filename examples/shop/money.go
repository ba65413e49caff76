package main

import (
	"math"
	"strconv"
	"strings"
)

// formatMoney shows an amount, which voucherd counts in the currency's minor units.
func formatMoney(minorUnits int64, currency string) string {
	decimals := decimalsOf(currency)
	amount := strconv.FormatFloat(float64(minorUnits)/math.Pow10(decimals), 'f', decimals, 64)
	if currency == "EUR" {
		return "€" + amount
	}
	return strings.TrimSpace(amount + " " + currency)
}

// decimalsOf follows ISO 4217.
func decimalsOf(currency string) int {
	switch currency {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	case "CLF", "UYW":
		return 4
	}
	return 2
}
