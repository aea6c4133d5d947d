recorded
mv checkout.har session.har
rm -r .reprise
