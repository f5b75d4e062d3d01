package worker

// Parcels is how many parcels of ten it takes to ship that many items.
func Parcels(items int) int {
	return (items + 9) / 10
}
