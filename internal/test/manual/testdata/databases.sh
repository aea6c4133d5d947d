recorded
printf '#!/bin/sh\nexec ./my-app\n' >my-app-next
printf '#!/bin/sh\n' >restore-database
chmod +x my-app-next restore-database
