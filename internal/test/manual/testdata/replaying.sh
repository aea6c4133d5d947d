recorded
printf '#!/bin/sh\necho a-fresh-token\n' >mint-token
chmod +x mint-token
printf '#!/bin/sh\nexec ./my-app\n' >the-recorded-build
chmod +x the-recorded-build
cp the-recorded-build my-app-next
echo "ANN=a-test-password" >>variables
