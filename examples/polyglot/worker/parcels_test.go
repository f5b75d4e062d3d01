package worker

import "testing"

func TestAnOddItemNeedsAParcel(t *testing.T) {
	if got := Parcels(11); got != 2 {
		t.Errorf("got %d parcels", got)
	}
}
