#!/bin/sh
# Runs docker-compose.yml under a project name of its own, and removes its containers and volumes afterwards.
# BASE_IMAGE names a base image to use instead of making one, and COMPOSE the Compose command.
set -eu
cd "$(dirname "$0")/../.."

fail() {
    echo "FAILED: $1" >&2
    exit 1
}

docker version >/dev/null || fail "Docker is not available"
if [ -z "${COMPOSE:-}" ]; then
    if docker compose version >/dev/null 2>&1; then COMPOSE="docker compose"; else COMPOSE=docker-compose; fi
fi
$COMPOSE version || fail "Compose is not available"
BASE_IMAGE=${BASE_IMAGE:-$(scripts/make_base_image.sh)}
export BASE_IMAGE

compose() {
    $COMPOSE --project-name psi-test --file docker-compose.yml "$@"
}

# sql <service> <statement>
sql() {
    compose exec -T "$1" psql --no-align --tuples-only --command="$2" </dev/null
}

# expect <what> <actual> <expected>
expect() {
    [ "$2" = "$3" ] || fail "$(printf '%s\n--- got\n%s\n--- expected\n%s' "$1" "$2" "$3")"
    echo "ok: $1"
}

matches='001|Alder Freight|billing@alder.example
003|Cedar Foods|OPS@Cedar.example
005|Hazel Health|data@hazel.example
007|Rowan Energy|admin@rowan.example'

up() {
    compose up --detach
    demo=$(compose ps --all --quiet demo)
    expect "$1 succeeds" "$(timeout 120 docker wait "$demo")" 0
    printed=$(docker logs --since "$(docker inspect --format '{{.State.StartedAt}}' "$demo")" "$demo")
    rows=$(echo "$printed" | sed -En '/^ [0-9]{3} /{s/^ //; s/ *\| */|/g; p;}')
    expect "$1 prints the matches" "$rows" "$matches"
}

query_when_healthy() {
    tries=60
    until [ "$(docker inspect --format '{{.State.Health.Status}}' "$(compose ps --quiet bigco)")" = healthy ]; do
        [ $((tries -= 1)) -gt 0 ] || fail "the publisher does not serve $1"
        sleep 1
    done
    join="SELECT * FROM psi.join('bigco.customers', NULL::leads, key := 'work_email') ORDER BY lead_id"
    expect "the join works $1" "$(sql acme "$join")" "$matches"
}

identities() {
    sql bigco 'SELECT * FROM psi.identity()'
    sql acme 'SELECT * FROM psi.identity()'
}

clean_up() {
    status=$?
    [ "$status" = 0 ] || compose logs --no-color >&2 || true
    compose down --volumes --remove-orphans
    exit "$status"
}

compose down --volumes --remove-orphans 2>/dev/null
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
compose build

up "the first up"
first=$(identities)
expect "the identities differ" "$(echo "$first" | sort -u | grep -c '^sha256:')" 2
for service in bigco acme; do
    expect "$service publishes no port" "$(docker port "$(compose ps --quiet $service)")" ""
    expect "$service takes no SQL over TCP" "[$(sql $service 'SHOW listen_addresses')]" "[]"
done

compose restart bigco
query_when_healthy "after a restart"

compose kill bigco
docker wait "$(compose ps --all --quiet bigco)" >/dev/null
compose start bigco
query_when_healthy "after a kill"

compose stop
up "an up after stop"

compose down
up "an up after down"
expect "the identities last" "$(identities)" "$first"
expect "all five joins are charged" "$(sql bigco 'SELECT queries_spent, keys_spent FROM psi.grants')" "5|35"
