#!/bin/sh
# Usage: zendesk.sh read TICKET | zendesk.sh reply TICKET -- TEXT
set -eu
: "${ZENDESK_URL:?set it in .env}" "${ZENDESK_EMAIL:?set it in .env}" "${ZENDESK_API_TOKEN:?set it in .env}"

# The token goes through standard input, where other processes cannot see it.
api() {
	path=$1
	shift
	printf 'user = "%s/token:%s"\n' "$ZENDESK_EMAIL" "$ZENDESK_API_TOKEN" |
		curl -fsS --config - "$@" "$ZENDESK_URL/api/v2/$path"
}

case $1 in
read)
	answer=$(api "tickets/$2/comments.json?include=users")
	printf %s "$answer" | jq '{people: [.users[]? | {id, name, email, role}], comments: [.comments[] | {author_id, created_at, public, body}]}'
	;;
reply)
	update=$(jq -n --arg text "$4" '{ticket: {comment: {body: $text, public: true}}}')
	api "tickets/$2.json" -X PUT -H 'Content-Type: application/json' --data-raw "$update" >/dev/null
	echo "Replied to ticket $2."
	;;
*)
	echo "Unknown action: $1" >&2
	exit 2
	;;
esac
