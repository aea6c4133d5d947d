printf 'Amount,Region\n40,home\n250,islands\n' >orders.csv
