history
reprise keygen audit
