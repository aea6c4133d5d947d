recorded
printf '#!/bin/sh\necho a-fresh-token\n' >mint-token
chmod +x mint-token
ln -s my-app the-recorded-build
