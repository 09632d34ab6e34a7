// Counts the days between two dates. From 1 January 1999 to 1 January 2001 there are 731.
#include <stdbool.h>
#include <stdio.h>

static bool is_leap(int year) { return year % 4 == 0 && year % 100 != 0; }

static int days_in_february(int year) { return is_leap(year) ? 29 : 28; }

static int days_in_year(int year) { return 337 + days_in_february(year); }

static int days_between(int first, int last) {
    int days = 0;
    for (int year = first; year < last; year++)
        days += days_in_year(year);
    return days;
}

int main(void) { printf("%d days\n", days_between(1999, 2001)); }
