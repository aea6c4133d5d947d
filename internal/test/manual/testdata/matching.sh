recorded
printf '#!/bin/sh\nexec ./my-app\n' >the-recorded-build
chmod +x the-recorded-build
