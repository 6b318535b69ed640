#!/bin/sh
# Usage: stripe.sh customers EMAIL | stripe.sh charges CUSTOMER | stripe.sh refund CHARGE AMOUNT
set -eu
: "${STRIPE_API_KEY:?set it in .env}"

# Prints a jq filter of the answer, or Stripe's error. The key goes through
# standard input, where other processes cannot see it.
api() {
	path=$1 filter=$2
	shift 2
	if ! answer=$(printf 'header = "Authorization: Bearer %s"\n' "$STRIPE_API_KEY" |
		curl -sS --fail-with-body --config - "$@" "$STRIPE_URL/v1/$path"); then
		printf '%s\n' "$answer" >&2
		exit 1
	fi
	printf %s "$answer" | jq "$filter"
}

case $1 in
customers) api customers '[.data[] | {id, name, email}]' -G --data-urlencode "email=$2" ;;
charges) api charges '[.data[] | {id, created: (.created | todate), amount, amount_refunded, currency, status, description}]' -G -d "customer=$2" -d limit=20 ;;
refund) api refunds '{id, amount, currency, status}' -H "Idempotency-Key: $TUTTI_IDEMPOTENCY_KEY" -d "charge=$2" -d "amount=$3" ;;
*)
	echo "Unknown action: $1" >&2
	exit 2
	;;
esac
