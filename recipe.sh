#!/bin/sh
# Makes a model as the shipped one was made, in OUT/model, with every part from random weights. Run it again to resume.
# WITHOUT_FOLD leaves a fold's people out. STEPS shortens the GANs and the swarm, and SEGMENTER_STEPS the segmenter.
set -eu
[ $# = 3 ] || { echo "usage: $0 PHOTOS.csv UTIRIS.csv OUT" >&2; exit 2; }
photos=$1 utiris=$2 out=$3 last=
fold=${WITHOUT_FOLD:+--without-fold=$WITHOUT_FOLD}
mkdir -p "$out"

# stage NAME SETTINGS COMMAND...: goes on from the last stage's model. Status 1 only says that some photo was unusable.
stage() {
    name=$1
    printf 'steps = %s\n' "$2" | tr ';' '\n' >"$out/$name.toml"
    shift 2
    irisray "$@" --config "$out/$name.toml" --out "$out/$name" ${last:+--from "$last"} || [ $? = 1 ]
    last=$out/$name
}

stage cpgan-first "${STEPS:-3000}; seed = 0; validation_share = 0" train cpgan --workers 2
stage segmenter-first "${SEGMENTER_STEPS:-6000}; seed = 0; fresh = true" train segmenter --workers 2
stage segmenter "${SEGMENTER_STEPS:-3000}; seed = 1; learning_rate = 0.008" train segmenter "$photos" $fold --local
for scenario in 3 2b 2a 1; do
    stage "cgan-$scenario" "${STEPS:-2500}; seed = 0; fresh = true" train cgan --scenario $scenario --local
done
stage cpgan "${STEPS:-3000}; seed = 1; learning_rate = 0.002; batch = 64; rebuilt = 4; validation_share = 0" \
    train cpgan --local
stage gabor "${STEPS:-20}; seed = 0" tune gabor "$utiris" $fold --workers 2
stage model "30000; seed = 0" train fusion --matcher default
