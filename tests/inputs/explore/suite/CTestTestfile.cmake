add_test(correct "../effects" "race")
add_test(scoped "../scoped")
