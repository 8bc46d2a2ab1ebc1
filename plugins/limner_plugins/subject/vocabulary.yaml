# No label guesses gender, race or age. After a change to prompts or names, fit the calibration
# again: see plugins/training/calibration.py.
multi_label: true
main_subjects: false
threshold: 0.85
sensitive_threshold: 0.95
media:
  woodcut:
    - a woodcut
    - a crude woodcut from a chapbook
    - a woodcut of a standing figure
    - a woodcut of a scene with figures
  other:
    - a photograph
    - a black and white photograph of a person
    - a halftone photograph printed in a newspaper
    - an oil painting
    - a pencil sketch
    - an engraved portrait
    - a lithograph
    - a caricature
    - a cartoon in a newspaper
    - a comic strip
labels:
  people:
    names: {en: people, nl: mensen, de: Menschen, fr: personnes}
    synonyms: {en: [person, human figure]}
    uri: http://www.wikidata.org/entity/Q215627
    prompts: [people, a person]
  portrait:
    names: {en: portrait, nl: portret, de: Porträt, fr: portrait}
    uri: http://vocab.getty.edu/aat/300015637
    broader: people
    unsuited_to: [woodcut]
    prompts: [a portrait of a person, a head and shoulders portrait]
  profile-portrait:
    names: {en: profile portrait, nl: profielportret, de: Profilbildnis, fr: portrait de profil}
    broader: portrait
    prompts: [a portrait of a head in profile]
  full-length-portrait:
    names: {en: full-length portrait, nl: portret ten voeten uit, de: Ganzfigurenporträt, fr: portrait en pied}
    broader: portrait
    prompts: [a full-length portrait of a standing person]
  group-of-people:
    names: {en: group of people, nl: groep mensen, de: Personengruppe, fr: groupe de personnes}
    broader: people
    prompts: [a group of people, several people together]
  group-portrait:
    names: {en: group portrait, nl: groepsportret, de: Gruppenporträt, fr: portrait de groupe}
    broader: group-of-people
    prompts: [a group portrait, people posing together in rows]
  sports-team:
    names: {en: sports team, nl: sportploeg, de: Sportteam, fr: équipe sportive}
    broader: group-portrait
    prompts: [a sports team posing for a team picture]
  crowd:
    names: {en: crowd, nl: menigte, de: Menschenmenge, fr: foule}
    broader: group-of-people
    prompts: [a crowd, a large crowd of people]
  audience:
    names: {en: audience, nl: publiek, de: Publikum, fr: public}
    synonyms: {en: [spectator]}
    broader: crowd
    prompts: [an audience, spectators watching an event]
  queue:
    names: {en: queue, nl: wachtrij, de: Warteschlange, fr: file d'attente}
    broader: group-of-people
    prompts: [people standing in a queue]
  worker:
    names: {en: worker, nl: arbeider, de: Arbeitskraft, fr: main-d'œuvre}
    broader: people
    prompts: [workers, a worker at work, labourers]
  farm-worker:
    names: {en: farm worker, nl: landarbeider, de: Landarbeitskraft, fr: main-d'œuvre agricole}
    broader: worker
    prompts: [farm workers in a field, a farmer at work]
  factory-worker:
    names: {en: factory worker, nl: fabrieksarbeider, de: Fabrikarbeitskraft, fr: personnel d'usine}
    broader: worker
    prompts: [factory workers, a worker in a factory]
  miner:
    names: {en: miner, nl: mijnwerker, de: Bergleute, fr: personnel minier}
    broader: worker
    prompts: [miners with helmets and lamps, coal miners]
  logger:
    names: {en: logger, nl: houthakker, de: Forstarbeitskraft, fr: personnel forestier}
    synonyms: {en: [lumberjack]}
    broader: worker
    prompts: [loggers with axes and saws, lumberjacks]
  construction-worker:
    names: {en: construction worker, nl: bouwvakker, de: Bauarbeitskraft, fr: personnel de chantier}
    broader: worker
    prompts: [construction workers]
  railway-worker:
    names: {en: railway worker, nl: spoorwegpersoneel, de: Bahnpersonal, fr: personnel ferroviaire}
    broader: worker
    prompts: [railway workers, a railroad worker in a rail yard]
  dock-worker:
    names: {en: dock worker, nl: havenarbeider, de: Hafenarbeitskraft, fr: personnel portuaire}
    broader: worker
    prompts: [dock workers loading cargo]
  mechanic:
    names: {en: mechanic, nl: monteur, de: Mechaniker, fr: mécanicien}
    broader: worker
    prompts: [a mechanic repairing an engine]
  blacksmith:
    names: {en: blacksmith, nl: smid, de: Schmied, fr: forgeron}
    uri: http://www.wikidata.org/entity/Q1639825
    broader: worker
    prompts: [a blacksmith at an anvil]
  carpenter:
    names: {en: carpenter, nl: timmerlieden, de: Zimmerleute, fr: charpentier}
    uri: http://www.wikidata.org/entity/Q154549
    broader: worker
    prompts: [a carpenter working wood]
  shoemaker:
    names: {en: shoemaker, nl: schoenmaker, de: Schuhmacher, fr: cordonnier}
    broader: worker
    prompts: [a shoemaker mending shoes]
  potter:
    names: {en: potter, nl: pottenbakker, de: Töpfer, fr: potier}
    broader: worker
    prompts: [a potter at a wheel]
  barber:
    names: {en: barber, nl: kapper, de: Friseur, fr: coiffeur}
    broader: worker
    prompts: [a barber cutting hair]
  shepherd:
    names: {en: shepherd, nl: herder, de: Schäfer, fr: berger}
    broader: worker
    prompts: [a shepherd with a flock]
  street-vendor:
    names: {en: street vendor, nl: straatverkoper, de: Straßenhändler, fr: marchand ambulant}
    broader: worker
    prompts: [a street vendor selling goods]
  waiter:
    names: {en: waiting staff, nl: bedienend personeel, de: Servierpersonal, fr: personnel de salle}
    broader: worker
    prompts: [a waiter serving at a table]
  postal-worker:
    names: {en: postal worker, nl: postbode, de: Postpersonal, fr: personnel postal}
    broader: worker
    prompts: [a postal worker delivering mail]
  military-personnel:
    names: {en: military personnel, nl: militairen, de: Militär, fr: armée}
    broader: people
    prompts: [military personnel in uniform]
  soldier:
    names: {en: soldier, nl: soldaat, de: Soldat, fr: soldat}
    uri: http://vocab.getty.edu/aat/300185678
    broader: military-personnel
    prompts: [soldiers, a soldier in uniform]
  cavalry:
    names: {en: cavalry, nl: cavalerie, de: Kavallerie, fr: cavalerie}
    broader: soldier
    prompts: [cavalry, soldiers on horseback]
  sailor:
    names: {en: sailor, nl: matroos, de: Seeleute, fr: marin}
    broader: military-personnel
    prompts: [sailors in naval uniform]
  pilot:
    names: {en: pilot, nl: piloot, de: Pilot, fr: pilote}
    broader: people
    prompts: [a pilot in a flying helmet, an aviator]
  police-officer:
    names: {en: police officer, nl: politieagent, de: Polizeikraft, fr: personnel de police}
    broader: people
    prompts: [a police officer in uniform]
  firefighter:
    names: {en: firefighter, nl: brandweerlieden, de: Feuerwehrleute, fr: pompier}
    uri: http://vocab.getty.edu/aat/300025862
    broader: people
    prompts: [firefighters]
  nurse:
    names: {en: nurse, nl: verpleegkundige, de: Pflegekraft, fr: personnel infirmier}
    broader: people
    prompts: [a nurse in uniform]
  clergy:
    names: {en: clergy, nl: geestelijken, de: Geistliche, fr: clergé}
    broader: people
    sensitive: true
    prompts: [clergy in religious vestments, a monk or priest in a habit]
  musician:
    names: {en: musician, nl: muzikant, de: Musizierende, fr: instrumentiste}
    broader: people
    prompts: [a musician playing an instrument, musicians]
  band:
    names: {en: band, nl: muziekkorps, de: Musikkapelle, fr: fanfare}
    broader: musician
    prompts: [a brass band, a marching band]
  orchestra:
    names: {en: orchestra, nl: orkest, de: Orchester, fr: orchestre}
    uri: http://www.wikidata.org/entity/Q42998
    broader: musician
    prompts: [an orchestra]
  choir:
    names: {en: choir, nl: koor, de: Chor, fr: chorale}
    broader: people
    prompts: [a choir singing]
  dancer:
    names: {en: dancer, nl: danser, de: Tanzende, fr: danseur}
    broader: people
    prompts: [dancers, a dancer]
  clown:
    names: {en: clown, nl: clown, de: Clown, fr: clown}
    uri: http://www.wikidata.org/entity/Q7358
    broader: people
    prompts: [a clown]
  acrobat:
    names: {en: acrobat, nl: acrobaat, de: Akrobat, fr: acrobate}
    broader: people
    prompts: [acrobats performing]
  athlete:
    names: {en: athlete, nl: sporter, de: Sporttreibende, fr: athlète}
    broader: people
    prompts: [an athlete, a sports player]
  rider:
    names: {en: rider, nl: ruiter, de: Reitende, fr: personne à cheval}
    broader: people
    prompts: [a person riding a horse, a rider on horseback]
  knight:
    names: {en: knight, nl: ridder, de: Ritter, fr: chevalier}
    broader: people
    prompts: [a knight in armour]
  astronaut:
    names: {en: astronaut, nl: astronaut, de: Astronaut, fr: astronaute}
    uri: http://vocab.getty.edu/aat/300380152
    broader: people
    prompts: [an astronaut in a space suit]
  diver:
    names: {en: diver, nl: duiker, de: Taucher, fr: scaphandrier}
    broader: people
    prompts: [a diver in a diving suit]
  animal:
    names: {en: animals, nl: dieren, de: Tiere, fr: animaux}
    uri: http://www.wikidata.org/entity/Q729
    prompts: [an animal, animals]
  mammal:
    names: {en: mammal, nl: zoogdier, de: Säugetier, fr: mammifère}
    broader: animal
    prompts: [a mammal, a four-legged animal]
  horse:
    names: {en: horse, nl: paard, de: Pferd, fr: cheval}
    uri: http://vocab.getty.edu/aat/300250148
    broader: mammal
    prompts: [a horse, horses]
  donkey:
    names: {en: donkey, nl: ezel, de: Esel, fr: âne}
    broader: mammal
    prompts: [a donkey, a mule]
  cattle:
    names: {en: cattle, nl: koe, de: Rind, fr: bovin}
    synonyms: {en: [cow]}
    broader: mammal
    prompts: [cattle, cows]
  ox:
    names: {en: ox, nl: os, de: Ochse, fr: bœuf}
    broader: cattle
    prompts: [a team of oxen]
  bull:
    names: {en: bull, nl: stier, de: Stier, fr: taureau}
    broader: cattle
    prompts: [a bull]
  sheep:
    names: {en: sheep, nl: schaap, de: Schaf, fr: mouton}
    uri: http://www.wikidata.org/entity/Q7368
    broader: mammal
    prompts: [sheep]
  goat:
    names: {en: goat, nl: geit, de: Ziege, fr: chèvre}
    broader: mammal
    prompts: [a goat]
  pig:
    names: {en: pig, nl: varken, de: Schwein, fr: porc}
    broader: mammal
    prompts: [a pig, pigs]
  dog:
    names: {en: dog, nl: hond, de: Hund, fr: chien}
    uri: http://vocab.getty.edu/aat/300250130
    broader: mammal
    prompts: [a dog]
  cat:
    names: {en: cat, nl: kat, de: Katze, fr: chat}
    uri: http://vocab.getty.edu/aat/300265960
    broader: mammal
    prompts: [a cat]
  rabbit:
    names: {en: rabbit, nl: konijn, de: Kaninchen, fr: lapin}
    broader: mammal
    prompts: [a rabbit, a hare]
  deer:
    names: {en: deer, nl: hert, de: Hirsch, fr: cerf}
    broader: mammal
    prompts: [a deer, a stag]
  reindeer:
    names: {en: reindeer, nl: rendier, de: Rentier, fr: renne}
    broader: mammal
    prompts: [reindeer]
  moose:
    names: {en: moose, nl: eland, de: Elch, fr: élan}
    broader: mammal
    prompts: [moose]
  antelope:
    names: {en: antelope, nl: antilope, de: Antilope, fr: antilope}
    broader: mammal
    prompts: [antelope]
  bison:
    names: {en: bison, nl: bizon, de: Bison, fr: bison}
    broader: mammal
    prompts: [bison]
  camel:
    names: {en: camel, nl: kameel, de: Kamel, fr: chameau}
    broader: mammal
    prompts: [camel]
  llama:
    names: {en: llama, nl: lama, de: Lama, fr: lama}
    broader: mammal
    prompts: [llama]
  elephant:
    names: {en: elephant, nl: olifant, de: Elefant, fr: éléphant}
    uri: http://www.wikidata.org/entity/Q7378
    broader: mammal
    prompts: [elephant]
  giraffe:
    names: {en: giraffe, nl: giraf, de: Giraffe, fr: girafe}
    uri: http://www.wikidata.org/entity/Q15083
    broader: mammal
    prompts: [giraffe]
  zebra:
    names: {en: zebra, nl: zebra, de: Zebra, fr: zèbre}
    uri: http://www.wikidata.org/entity/Q32789
    broader: mammal
    prompts: [zebra]
  rhinoceros:
    names: {en: rhinoceros, nl: neushoorn, de: Nashorn, fr: rhinocéros}
    broader: mammal
    prompts: [rhinoceros]
  hippopotamus:
    names: {en: hippopotamus, nl: nijlpaard, de: Flusspferd, fr: hippopotame}
    broader: mammal
    prompts: [hippopotamus]
  lion:
    names: {en: lion, nl: leeuw, de: Löwe, fr: lion}
    broader: mammal
    prompts: [lion]
  tiger:
    names: {en: tiger, nl: tijger, de: Tiger, fr: tigre}
    broader: mammal
    prompts: [tiger]
  leopard:
    names: {en: leopard, nl: luipaard, de: Leopard, fr: léopard}
    broader: mammal
    prompts: [leopard]
  bear:
    names: {en: bear, nl: beer, de: Bär, fr: ours}
    uri: http://www.wikidata.org/entity/Q30090244
    broader: mammal
    prompts: [bear]
  wolf:
    names: {en: wolf, nl: wolf, de: Wolf, fr: loup}
    broader: mammal
    prompts: [wolf]
  fox:
    names: {en: fox, nl: vos, de: Fuchs, fr: renard}
    broader: mammal
    prompts: [fox]
  monkey:
    names: {en: monkey, nl: aap, de: Affe, fr: singe}
    broader: mammal
    prompts: [a monkey, an ape]
  squirrel:
    names: {en: squirrel, nl: eekhoorn, de: Eichhörnchen, fr: écureuil}
    broader: mammal
    prompts: [squirrel]
  rodent:
    names: {en: rodent, nl: knaagdier, de: Nagetier, fr: rongeur}
    broader: mammal
    prompts: [a mouse, a rat]
  beaver:
    names: {en: beaver, nl: bever, de: Biber, fr: castor}
    broader: mammal
    prompts: [beaver]
  hedgehog:
    names: {en: hedgehog, nl: egel, de: Igel, fr: hérisson}
    broader: mammal
    prompts: [hedgehog]
  kangaroo:
    names: {en: kangaroo, nl: kangoeroe, de: Känguru, fr: kangourou}
    broader: mammal
    prompts: [kangaroo]
  bat:
    names: {en: bat, nl: vleermuis, de: Fledermaus, fr: chauve-souris}
    broader: mammal
    prompts: [a flying bat animal]
  whale:
    names: {en: whale, nl: walvis, de: Wal, fr: baleine}
    uri: http://www.wikidata.org/entity/Q1865281
    broader: mammal
    prompts: [whale]
  dolphin:
    names: {en: dolphin, nl: dolfijn, de: Delfin, fr: dauphin}
    broader: mammal
    prompts: [dolphin]
  seal:
    names: {en: seal, nl: zeehond, de: Robbe, fr: phoque}
    broader: mammal
    prompts: [a seal or sea lion]
  walrus:
    names: {en: walrus, nl: walrus, de: Walross, fr: morse}
    broader: mammal
    prompts: [walrus]
  bird:
    names: {en: bird, nl: vogel, de: Vogel, fr: oiseau}
    uri: http://vocab.getty.edu/aat/300266506
    broader: animal
    prompts: [a bird, birds]
  poultry:
    names: {en: poultry, nl: pluimvee, de: Geflügel, fr: volaille}
    broader: bird
    prompts: [poultry on a farm]
  chicken:
    names: {en: chicken, nl: kip, de: Huhn, fr: poule}
    broader: poultry
    prompts: [chickens, a hen or rooster]
  turkey:
    names: {en: turkey, nl: kalkoen, de: Truthuhn, fr: dindon}
    broader: poultry
    prompts: ["turkeys, farm birds"]
  duck:
    names: {en: duck, nl: eend, de: Ente, fr: canard}
    broader: bird
    prompts: [duck]
  goose:
    names: {en: goose, nl: gans, de: Gans, fr: oie}
    broader: bird
    prompts: [goose]
  swan:
    names: {en: swan, nl: zwaan, de: Schwan, fr: cygne}
    broader: bird
    prompts: [swan]
  pigeon:
    names: {en: pigeon, nl: duif, de: Taube, fr: pigeon}
    synonyms: {en: [dove]}
    broader: bird
    prompts: [a pigeon, a dove]
  eagle:
    names: {en: eagle, nl: arend, de: Adler, fr: aigle}
    broader: bird
    prompts: [eagle]
  falcon:
    names: {en: falcon, nl: valk, de: Falke, fr: faucon}
    broader: bird
    prompts: [a falcon, a hawk]
  owl:
    names: {en: owl, nl: uil, de: Eule, fr: hibou}
    broader: bird
    prompts: [owl]
  parrot:
    names: {en: parrot, nl: papegaai, de: Papagei, fr: perroquet}
    broader: bird
    prompts: [parrot]
  peacock:
    names: {en: peacock, nl: pauw, de: Pfau, fr: paon}
    broader: bird
    prompts: [peacock]
  pheasant:
    names: {en: pheasant, nl: fazant, de: Fasan, fr: faisan}
    broader: bird
    prompts: [pheasant]
  stork:
    names: {en: stork, nl: ooievaar, de: Storch, fr: cigogne}
    broader: bird
    prompts: [stork]
  heron:
    names: {en: heron, nl: reiger, de: Reiher, fr: héron}
    broader: bird
    prompts: [heron]
  flamingo:
    names: {en: flamingo, nl: flamingo, de: Flamingo, fr: flamant}
    broader: bird
    prompts: [flamingo]
  gull:
    names: {en: gull, nl: meeuw, de: Möwe, fr: mouette}
    broader: bird
    prompts: [seagulls]
  penguin:
    names: {en: penguin, nl: pinguïn, de: Pinguin, fr: manchot}
    broader: bird
    prompts: [penguin]
  ostrich:
    names: {en: ostrich, nl: struisvogel, de: Strauß, fr: autruche}
    broader: bird
    prompts: [ostrich]
  crow:
    names: {en: crow, nl: kraai, de: Krähe, fr: corbeau}
    broader: bird
    prompts: [a crow, a raven]
  songbird:
    names: {en: songbird, nl: zangvogel, de: Singvogel, fr: oiseau chanteur}
    broader: bird
    prompts: [a small songbird on a branch]
  fish:
    names: {en: fish, nl: vis, de: Fisch, fr: poisson}
    uri: http://www.wikidata.org/entity/Q152
    broader: animal
    prompts: [a fish, fishes]
  shark:
    names: {en: shark, nl: haai, de: Hai, fr: requin}
    broader: fish
    prompts: [shark]
  reptile:
    names: {en: reptile, nl: reptiel, de: Reptil, fr: reptile}
    broader: animal
    prompts: [reptile]
  snake:
    names: {en: snake, nl: slang, de: Schlange, fr: serpent}
    broader: reptile
    prompts: [snake]
  lizard:
    names: {en: lizard, nl: hagedis, de: Echse, fr: lézard}
    broader: reptile
    prompts: [lizard]
  turtle:
    names: {en: turtle, nl: schildpad, de: Schildkröte, fr: tortue}
    broader: reptile
    prompts: [a turtle, a tortoise]
  crocodile:
    names: {en: crocodile, nl: krokodil, de: Krokodil, fr: crocodile}
    broader: reptile
    prompts: [crocodile]
  frog:
    names: {en: frog, nl: kikker, de: Frosch, fr: grenouille}
    broader: animal
    prompts: [frog]
  insect:
    names: {en: insect, nl: insect, de: Insekt, fr: insecte}
    broader: animal
    prompts: [insect]
  butterfly:
    names: {en: butterfly, nl: vlinder, de: Schmetterling, fr: papillon}
    broader: insect
    prompts: [a butterfly, a moth]
  bee:
    names: {en: bee, nl: bij, de: Biene, fr: abeille}
    broader: insect
    prompts: [bee]
  beetle:
    names: {en: beetle, nl: kever, de: Käfer, fr: coléoptère}
    broader: insect
    prompts: [beetle]
  dragonfly:
    names: {en: dragonfly, nl: libel, de: Libelle, fr: libellule}
    broader: insect
    prompts: [dragonfly]
  spider:
    names: {en: spider, nl: spin, de: Spinne, fr: araignée}
    broader: animal
    prompts: [spider]
  crab:
    names: {en: crab, nl: krab, de: Krabbe, fr: crabe}
    broader: animal
    prompts: [crab]
  lobster:
    names: {en: lobster, nl: kreeft, de: Hummer, fr: homard}
    broader: animal
    prompts: [lobster]
  snail:
    names: {en: snail, nl: slak, de: Schnecke, fr: escargot}
    broader: animal
    prompts: [snail]
  octopus:
    names: {en: octopus, nl: octopus, de: Krake, fr: pieuvre}
    broader: animal
    prompts: [octopus]
  plant:
    names: {en: plant, nl: plant, de: Pflanze, fr: plante}
    uri: http://www.wikidata.org/entity/Q756
    prompts: [plants, vegetation]
  tree:
    names: {en: tree, nl: boom, de: Baum, fr: arbre}
    uri: http://vocab.getty.edu/aat/300132410
    broader: plant
    prompts: [trees, a tree]
  conifer:
    names: {en: conifer, nl: naaldboom, de: Nadelbaum, fr: conifère}
    broader: tree
    prompts: [pine trees, fir trees]
  palm-tree:
    names: {en: palm tree, nl: palmboom, de: Palme, fr: palmier}
    broader: tree
    prompts: [palm trees]
  birch:
    names: {en: birch, nl: berk, de: Birke, fr: bouleau}
    broader: tree
    prompts: [birch trees]
  willow:
    names: {en: willow, nl: wilg, de: Weidenbaum, fr: saule}
    broader: tree
    prompts: [a willow tree]
  cypress:
    names: {en: cypress, nl: cipres, de: Zypresse, fr: cyprès}
    uri: http://vocab.getty.edu/aat/300343641
    broader: tree
    prompts: [cypress trees]
  bare-tree:
    names: {en: bare tree, nl: kale boom, de: kahler Baum, fr: arbre dénudé}
    broader: tree
    prompts: [bare leafless trees]
  blossom:
    names: {en: blossom, nl: bloesem, de: Baumblüte, fr: arbre en fleurs}
    broader: tree
    prompts: [trees in blossom]
  shrub:
    names: {en: shrub, nl: struik, de: Strauch, fr: arbuste}
    uri: http://www.wikidata.org/entity/Q42295
    broader: plant
    prompts: [shrubs and bushes]
  hedge:
    names: {en: hedge, nl: heg, de: Hecke, fr: haie}
    broader: plant
    prompts: [a clipped hedge]
  grass:
    names: {en: grass, nl: gras, de: Gras, fr: herbe}
    uri: http://www.wikidata.org/entity/Q643352
    broader: plant
    prompts: [grass, a grassy ground]
  reed:
    names: {en: reed, nl: riet, de: Schilf, fr: roseau}
    broader: plant
    prompts: [reeds at the waterside]
  fern:
    names: {en: fern, nl: varen, de: Farn, fr: fougère}
    broader: plant
    prompts: [fern]
  cactus:
    names: {en: cactus, nl: cactus, de: Kaktus, fr: cactus}
    broader: plant
    prompts: [cactus]
  bamboo:
    names: {en: bamboo, nl: bamboe, de: Bambus, fr: bambou}
    broader: plant
    prompts: [bamboo]
  ivy:
    names: {en: ivy, nl: klimop, de: Efeu, fr: lierre}
    broader: plant
    prompts: [a wall covered with ivy]
  flower:
    names: {en: flowers, nl: bloemen, de: Blumen, fr: fleurs}
    uri: http://vocab.getty.edu/aat/300132399
    broader: plant
    prompts: [flowers, a flower]
  rose:
    names: {en: rose, nl: roos, de: Rose, fr: rose}
    broader: flower
    prompts: [roses]
  tulip:
    names: {en: tulip, nl: tulp, de: Tulpe, fr: tulipe}
    broader: flower
    prompts: [tulips]
  lily:
    names: {en: lily, nl: lelie, de: Lilie, fr: lis}
    broader: flower
    prompts: [lilies]
  sunflower:
    names: {en: sunflower, nl: zonnebloem, de: Sonnenblume, fr: tournesol}
    broader: flower
    prompts: [sunflowers]
  iris:
    names: {en: iris, nl: iris, de: Schwertlilie, fr: iris}
    broader: flower
    prompts: [iris flowers]
  orchid:
    names: {en: orchid, nl: orchidee, de: Orchidee, fr: orchidée}
    broader: flower
    prompts: [orchid]
  poppy:
    names: {en: poppy, nl: klaproos, de: Mohn, fr: pavot}
    broader: flower
    prompts: [poppies]
  water-lily:
    names: {en: water lily, nl: waterlelie, de: Seerose, fr: nénuphar}
    broader: flower
    prompts: [water lilies]
  bouquet:
    names: {en: bouquet, nl: boeket, de: Blumenstrauß, fr: bouquet}
    broader: flower
    prompts: [a bouquet of flowers]
  potted-plant:
    names: {en: potted plant, nl: potplant, de: Topfpflanze, fr: plante en pot}
    uri: http://www.wikidata.org/entity/Q27993793
    broader: plant
    prompts: [potted plant]
  crop:
    names: {en: crop, nl: landbouwgewas, de: Feldfrucht, fr: plante cultivée}
    broader: plant
    prompts: [crops growing in a field]
  grain:
    names: {en: grain, nl: graan, de: Getreide, fr: céréale}
    broader: crop
    prompts: [a field of wheat, sheaves of grain]
  maize:
    names: {en: maize, nl: maïs, de: Mais, fr: maïs}
    synonyms: {en: [corn]}
    broader: crop
    prompts: [corn plants, a cornfield]
  cotton:
    names: {en: cotton, nl: katoenplant, de: Baumwollpflanze, fr: cotonnier}
    broader: crop
    prompts: [cotton plants with bolls]
  tobacco:
    names: {en: tobacco, nl: tabak, de: Tabak, fr: tabac}
    broader: crop
    prompts: [tobacco plants and leaves]
  sugar-cane:
    names: {en: sugar cane, nl: suikerriet, de: Zuckerrohr, fr: canne à sucre}
    broader: crop
    prompts: [sugar cane]
  rice:
    names: {en: rice, nl: rijst, de: Reis, fr: riz}
    broader: crop
    prompts: [a rice paddy]
  grapevine:
    names: {en: grapevine, nl: wijnstok, de: Weinrebe, fr: vigne}
    broader: crop
    prompts: [grapevines]
  mushroom:
    names: {en: mushroom, nl: paddenstoel, de: Pilz, fr: champignon}
    prompts: [mushroom]
  seashell:
    names: {en: seashell, nl: schelp, de: Muschelschale, fr: coquillage}
    prompts: [seashell]
  fossil:
    names: {en: fossil, nl: fossiel, de: Fossil, fr: fossile}
    prompts: [fossil]
  feather:
    names: {en: feather, nl: veer, de: Feder, fr: plume}
    prompts: [feather]
  nest:
    names: {en: nest, nl: nest, de: Nest, fr: nid}
    prompts: [a bird's nest]
  landscape:
    names: {en: landscape, nl: landschap, de: Landschaft, fr: paysage}
    uri: http://vocab.getty.edu/aat/300132294
    prompts: [a landscape, an outdoor view of the countryside]
  mountain:
    names: {en: mountain, nl: berg, de: Berg, fr: montagne}
    uri: http://vocab.getty.edu/aat/300008795
    broader: landscape
    prompts: [mountains, a mountain]
  volcano:
    names: {en: volcano, nl: vulkaan, de: Vulkan, fr: volcan}
    uri: http://www.wikidata.org/entity/Q8072
    broader: mountain
    prompts: [volcano]
  glacier:
    names: {en: glacier, nl: gletsjer, de: Gletscher, fr: glacier}
    uri: http://www.wikidata.org/entity/Q35666
    broader: mountain
    prompts: [glacier]
  hill:
    names: {en: hill, nl: heuvel, de: Hügel, fr: colline}
    uri: http://vocab.getty.edu/aat/300008777
    broader: landscape
    prompts: [hills, a hillside]
  valley:
    names: {en: valley, nl: dal, de: Tal, fr: vallée}
    uri: http://vocab.getty.edu/aat/300008761
    broader: landscape
    prompts: [valley]
  canyon:
    names: {en: canyon, nl: kloof, de: Schlucht, fr: canyon}
    synonyms: {en: [gorge]}
    broader: valley
    prompts: [a canyon, a gorge]
  plain:
    names: {en: plain, nl: vlakte, de: Ebene, fr: plaine}
    broader: landscape
    prompts: [a flat open plain, a prairie]
  field:
    names: {en: field, nl: veld, de: Feld, fr: champ}
    uri: http://www.wikidata.org/entity/Q188869
    broader: landscape
    prompts: [a field, farmland]
  pasture:
    names: {en: pasture, nl: weiland, de: Weideland, fr: pâturage}
    synonyms: {en: [meadow]}
    broader: field
    prompts: [a pasture, a meadow]
  ploughed-field:
    names: {en: ploughed field, nl: geploegde akker, de: gepflügter Acker, fr: champ labouré}
    broader: field
    prompts: [a ploughed field with furrows]
  vineyard:
    names: {en: vineyard, nl: wijngaard, de: Weinberg, fr: vignoble}
    uri: http://www.wikidata.org/entity/Q22715
    broader: field
    prompts: [vineyard]
  orchard:
    names: {en: orchard, nl: boomgaard, de: Obstgarten, fr: verger}
    uri: http://www.wikidata.org/entity/Q236371
    broader: field
    prompts: [orchard]
  forest:
    names: {en: forest, nl: bos, de: Wald, fr: forêt}
    synonyms: {en: [woodland]}
    uri: http://www.wikidata.org/entity/Q4421
    broader: landscape
    prompts: [a forest, woods]
  rainforest:
    names: {en: rainforest, nl: regenwoud, de: Regenwald, fr: forêt tropicale}
    broader: forest
    prompts: [a tropical jungle]
  desert:
    names: {en: desert, nl: woestijn, de: Wüste, fr: désert}
    uri: http://www.wikidata.org/entity/Q8514
    broader: landscape
    prompts: [desert]
  dune:
    names: {en: dunes, nl: duinen, de: Dünen, fr: dunes}
    uri: http://www.wikidata.org/entity/Q25391
    broader: landscape
    prompts: [sand dunes]
  marsh:
    names: {en: marsh, nl: moeras, de: Sumpf, fr: marais}
    synonyms: {en: [swamp]}
    uri: http://www.wikidata.org/entity/Q30198
    broader: landscape
    prompts: [a marsh, a swamp]
  coast:
    names: {en: coast, nl: kust, de: Küste, fr: côte}
    synonyms: {en: [seashore, shore]}
    broader: landscape
    prompts: [the coast, a seashore]
  beach:
    names: {en: beach, nl: strand, de: Strand, fr: plage}
    uri: http://www.wikidata.org/entity/Q40080
    broader: coast
    prompts: [beach]
  island:
    names: {en: island, nl: eiland, de: Insel, fr: île}
    uri: http://vocab.getty.edu/aat/300008791
    broader: landscape
    prompts: [island]
  rock:
    names: {en: rock, nl: rots, de: Fels, fr: rocher}
    uri: http://www.wikidata.org/entity/Q8063
    prompts: [rocks, boulders]
  cliff:
    names: {en: cliff, nl: klif, de: Klippe, fr: falaise}
    uri: http://www.wikidata.org/entity/Q107679
    broader: rock
    prompts: [a cliff]
  cave:
    names: {en: cave, nl: grot, de: Höhle, fr: grotte}
    uri: http://vocab.getty.edu/aat/300008746
    prompts: [cave]
  body-of-water:
    names: {en: body of water, nl: oppervlaktewater, de: Gewässer, fr: étendue d'eau}
    uri: http://www.wikidata.org/entity/Q15324
    prompts: [water, a body of water]
  river:
    names: {en: river, nl: rivier, de: Fluss, fr: rivière}
    uri: http://vocab.getty.edu/aat/300008707
    broader: body-of-water
    prompts: [river]
  rapids:
    names: {en: rapids, nl: stroomversnelling, de: Stromschnelle, fr: rapides}
    broader: river
    prompts: [river rapids]
  stream:
    names: {en: stream, nl: beek, de: Bach, fr: ruisseau}
    synonyms: {en: [creek, brook]}
    uri: http://vocab.getty.edu/aat/300008699
    broader: body-of-water
    prompts: [a small stream, a creek]
  waterfall:
    names: {en: waterfall, nl: waterval, de: Wasserfall, fr: cascade}
    uri: http://vocab.getty.edu/aat/300008736
    broader: body-of-water
    prompts: [waterfall]
  lake:
    names: {en: lake, nl: meer, de: See, fr: lac}
    uri: http://vocab.getty.edu/aat/300008680
    broader: body-of-water
    prompts: [lake]
  pond:
    names: {en: pond, nl: vijver, de: Teich, fr: étang}
    broader: body-of-water
    prompts: [pond]
  canal:
    names: {en: canal, nl: kanaal, de: Kanal, fr: canal}
    uri: http://vocab.getty.edu/aat/300006075
    broader: body-of-water
    prompts: [canal]
  sea:
    names: {en: sea, nl: zee, de: Meer, fr: mer}
    synonyms: {en: [ocean, seascape]}
    uri: http://vocab.getty.edu/aat/300008694
    broader: body-of-water
    prompts: [the sea, a seascape]
  wave:
    names: {en: wave, nl: golf (water), de: Welle, fr: vague}
    broader: sea
    prompts: [breaking waves]
  geyser:
    names: {en: geyser, nl: geiser, de: Geysir, fr: geyser}
    prompts: [geyser]
  iceberg:
    names: {en: iceberg, nl: ijsberg, de: Eisberg, fr: iceberg}
    prompts: [iceberg]
  sky:
    names: {en: sky, nl: lucht, de: Himmel, fr: ciel}
    prompts: [the sky, a wide open sky]
  cloud:
    names: {en: cloud, nl: wolk, de: Wolke, fr: nuage}
    broader: sky
    prompts: [clouds in the sky]
  sunset:
    names: {en: sunset, nl: zonsondergang, de: Sonnenuntergang, fr: coucher de soleil}
    broader: sky
    prompts: [a sunset, a sunrise]
  rainbow:
    names: {en: rainbow, nl: regenboog, de: Regenbogen, fr: arc-en-ciel}
    broader: sky
    prompts: [rainbow]
  lightning:
    names: {en: lightning, nl: bliksem, de: Blitz, fr: éclair}
    broader: sky
    prompts: [lightning]
  moon:
    names: {en: moon, nl: maan, de: Mond, fr: lune}
    prompts: [the moon]
  sun:
    names: {en: sun, nl: zon, de: Sonne, fr: soleil}
    prompts: [the sun with rays]
  star:
    names: {en: star, nl: ster, de: Stern, fr: étoile}
    uri: http://www.wikidata.org/entity/Q523
    prompts: [stars in the night sky]
  snow:
    names: {en: snow, nl: sneeuw, de: Schnee, fr: neige}
    prompts: [snow, a snow-covered scene in winter]
  ice:
    names: {en: ice, nl: ijs, de: Eis, fr: glace}
    prompts: [a frozen river with ice]
  fog:
    names: {en: fog, nl: mist, de: Nebel, fr: brouillard}
    prompts: [fog, mist]
  rain:
    names: {en: rain, nl: regen, de: Regen, fr: pluie}
    prompts: [rain falling]
  storm:
    names: {en: storm, nl: storm, de: Sturm, fr: tempête}
    prompts: [a storm]
  night:
    names: {en: night, nl: nacht, de: Nacht, fr: nuit}
    prompts: [a scene at night]
  autumn:
    names: {en: autumn, nl: herfst, de: Herbst, fr: automne}
    synonyms: {en: [fall foliage]}
    prompts: [autumn foliage]
  smoke:
    names: {en: smoke, nl: rook, de: Rauch, fr: fumée}
    prompts: [smoke rising, clouds of smoke or steam]
  flame:
    names: {en: flame, nl: vlam, de: Flamme, fr: flamme}
    prompts: [flames, a fire]
  campfire:
    names: {en: campfire, nl: kampvuur, de: Lagerfeuer, fr: feu de camp}
    broader: flame
    prompts: [a campfire, a bonfire]
  settlement:
    names: {en: settlement, nl: nederzetting, de: Siedlung, fr: localité}
    uri: http://vocab.getty.edu/aat/300008347
    prompts: [a town or village]
  town:
    names: {en: town, nl: stad, de: Stadt, fr: ville}
    uri: http://www.wikidata.org/entity/Q3957
    broader: settlement
    prompts: [a view of a town, a small town]
  city:
    names: {en: city, nl: grote stad, de: Großstadt, fr: grande ville}
    synonyms: {en: [cityscape]}
    uri: http://www.wikidata.org/entity/Q515
    broader: settlement
    prompts: [a city view, a cityscape]
  skyline:
    names: {en: skyline, nl: skyline, de: Stadtsilhouette, fr: silhouette urbaine}
    broader: city
    prompts: [a city skyline]
  village:
    names: {en: village, nl: dorp, de: Dorf, fr: village}
    uri: http://www.wikidata.org/entity/Q532
    broader: settlement
    prompts: [village]
  suburb:
    names: {en: suburb, nl: buitenwijk, de: Vorort, fr: banlieue}
    uri: http://vocab.getty.edu/aat/300000874
    broader: settlement
    prompts: [a suburban neighbourhood]
  camp:
    names: {en: camp, nl: kampeerterrein, de: Zeltlager, fr: campement}
    prompts: [a camp with tents]
  road:
    names: {en: road, nl: weg, de: Verkehrsstraße, fr: route}
    uri: http://www.wikidata.org/entity/Q34442
    prompts: [a road]
  street:
    names: {en: street, nl: straat, de: Straße, fr: rue}
    uri: http://www.wikidata.org/entity/Q79007
    broader: road
    prompts: [a street, a street in a town]
  shopping-street:
    names: {en: shopping street, nl: winkelstraat, de: Einkaufsstraße, fr: rue commerçante}
    synonyms: {en: [main street, high street]}
    broader: street
    prompts: [a main street lined with shops]
  alley:
    names: {en: alley, nl: steeg, de: Gasse, fr: ruelle}
    broader: street
    prompts: [a narrow alley]
  highway:
    names: {en: highway, nl: snelweg, de: Fernstraße, fr: autoroute}
    uri: http://vocab.getty.edu/aat/300008220
    broader: road
    prompts: [highway]
  dirt-road:
    names: {en: dirt road, nl: onverharde weg, de: Feldweg, fr: chemin de terre}
    uri: http://www.wikidata.org/entity/Q700143
    broader: road
    prompts: [a dirt road, an unpaved country road]
  path:
    names: {en: path, nl: pad, de: Pfad, fr: sentier}
    uri: http://www.wikidata.org/entity/Q5004679
    prompts: [a footpath, a trail]
  pavement:
    names: {en: pavement, nl: trottoir, de: Gehweg, fr: trottoir}
    synonyms: {en: [sidewalk]}
    prompts: [a sidewalk along a street]
  town-square:
    names: {en: town square, nl: plein, de: Platz, fr: place}
    uri: http://www.wikidata.org/entity/Q174782
    prompts: [town square]
  park:
    names: {en: park, nl: park, de: Park, fr: parc}
    uri: http://www.wikidata.org/entity/Q22698
    prompts: [a public park]
  garden:
    names: {en: garden, nl: tuin, de: Garten, fr: jardin}
    uri: http://vocab.getty.edu/aat/300008090
    prompts: [garden]
  lawn:
    names: {en: lawn, nl: gazon, de: Rasen, fr: pelouse}
    uri: http://www.wikidata.org/entity/Q207766
    prompts: [lawn]
  courtyard:
    names: {en: courtyard, nl: binnenplaats, de: Innenhof, fr: cour}
    uri: http://www.wikidata.org/entity/Q309250
    prompts: [courtyard]
  playground:
    names: {en: playground, nl: speeltuin, de: Spielplatz, fr: aire de jeux}
    uri: http://www.wikidata.org/entity/Q11875349
    prompts: [playground]
  cemetery:
    names: {en: cemetery, nl: begraafplaats, de: Friedhof, fr: cimetière}
    synonyms: {en: [graveyard]}
    uri: http://vocab.getty.edu/aat/300266755
    sensitive: true
    prompts: [a cemetery]
  grave:
    names: {en: grave, nl: graf, de: Grab, fr: tombe}
    synonyms: {en: [tomb, gravestone]}
    uri: http://www.wikidata.org/entity/Q173387
    sensitive: true
    prompts: [a gravestone, a tomb]
  farm:
    names: {en: farm, nl: boerderij, de: Bauernhof, fr: ferme}
    uri: http://www.wikidata.org/entity/Q131596
    prompts: [a farm, a farmyard]
  campus:
    names: {en: campus, nl: campus, de: Campus, fr: campus}
    prompts: [a university campus]
  car-park:
    names: {en: car park, nl: parkeerterrein, de: Parkplatz, fr: parc de stationnement}
    synonyms: {en: [parking lot]}
    prompts: [a parking lot with cars]
  zoo:
    names: {en: zoo, nl: dierentuin, de: Zoo, fr: zoo}
    uri: http://www.wikidata.org/entity/Q43501
    prompts: [zoo]
  fairground:
    names: {en: fairground, nl: kermis, de: Jahrmarkt, fr: fête foraine}
    synonyms: {en: [amusement park]}
    prompts: [a funfair, an amusement park]
  carousel:
    names: {en: carousel, nl: draaimolen, de: Karussell, fr: carrousel}
    broader: fairground
    prompts: [carousel]
  ferris-wheel:
    names: {en: ferris wheel, nl: reuzenrad, de: Riesenrad, fr: grande roue}
    broader: fairground
    prompts: [ferris wheel]
  roller-coaster:
    names: {en: roller coaster, nl: achtbaan, de: Achterbahn, fr: montagnes russes}
    uri: http://www.wikidata.org/entity/Q204832
    broader: fairground
    prompts: [roller coaster]
  building:
    names: {en: building, nl: gebouw, de: Gebäude, fr: bâtiment}
    uri: http://vocab.getty.edu/aat/300004792
    prompts: [a building, buildings]
  dwelling:
    names: {en: dwelling, nl: woning, de: Wohngebäude, fr: habitation}
    uri: http://www.wikidata.org/entity/Q11755880
    broader: building
    prompts: [a house, a dwelling]
  house:
    names: {en: house, nl: huis, de: Haus, fr: maison}
    uri: http://www.wikidata.org/entity/Q3947
    broader: dwelling
    prompts: [a house, houses]
  cottage:
    names: {en: cottage, nl: plattelandshuisje, de: Kate, fr: chaumière}
    uri: http://vocab.getty.edu/aat/300005500
    broader: house
    prompts: [a cottage, a thatched cottage]
  farmhouse:
    names: {en: farmhouse, nl: boerenwoning, de: Bauernhaus, fr: maison de ferme}
    uri: http://www.wikidata.org/entity/Q489357
    broader: house
    prompts: [farmhouse]
  mansion:
    names: {en: mansion, nl: landhuis, de: Herrenhaus, fr: manoir}
    uri: http://vocab.getty.edu/aat/300071272
    broader: house
    prompts: [a mansion, a country house]
  terraced-house:
    names: {en: terraced house, nl: rijtjeshuis, de: Reihenhaus, fr: maison mitoyenne}
    uri: http://www.wikidata.org/entity/Q875016
    broader: house
    prompts: [a row of terraced houses]
  cabin:
    names: {en: cabin, nl: houten hut, de: Holzhütte, fr: cabane en bois}
    broader: dwelling
    prompts: [a wooden cabin, a shack]
  log-cabin:
    names: {en: log cabin, nl: blokhut, de: Blockhütte, fr: cabane en rondins}
    broader: cabin
    prompts: [log cabin]
  hut:
    names: {en: hut, nl: hut, de: Hütte, fr: hutte}
    uri: http://www.wikidata.org/entity/Q5784097
    broader: dwelling
    prompts: [a thatched hut]
  apartment-building:
    names: {en: apartment building, nl: flatgebouw, de: Mehrfamilienhaus, fr: immeuble d'habitation}
    uri: http://www.wikidata.org/entity/Q13402009
    broader: dwelling
    prompts: [apartment building]
  palace:
    names: {en: palace, nl: paleis, de: Palast, fr: palais}
    uri: http://www.wikidata.org/entity/Q16560
    broader: building
    prompts: [palace]
  castle:
    names: {en: castle, nl: kasteel, de: Burg, fr: château fort}
    uri: http://vocab.getty.edu/aat/300006891
    broader: building
    prompts: [castle]
  skyscraper:
    names: {en: skyscraper, nl: wolkenkrabber, de: Wolkenkratzer, fr: gratte-ciel}
    uri: http://www.wikidata.org/entity/Q11303
    broader: building
    prompts: [skyscraper]
  commercial-building:
    names: {en: commercial building, nl: bedrijfspand, de: Geschäftshaus, fr: bâtiment commercial}
    uri: http://www.wikidata.org/entity/Q655686
    broader: building
    prompts: [a commercial building, a business block on a street]
  shop-front:
    names: {en: shop front, nl: winkelpui, de: Ladenfront, fr: devanture}
    synonyms: {en: [storefront, shopfront]}
    broader: commercial-building
    prompts: [a storefront, the front of a shop]
  department-store:
    names: {en: department store, nl: warenhuis, de: Kaufhaus, fr: grand magasin}
    uri: http://www.wikidata.org/entity/Q216107
    broader: commercial-building
    prompts: [department store]
  hotel:
    names: {en: hotel, nl: hotel, de: Hotel, fr: hôtel}
    uri: http://vocab.getty.edu/aat/300007166
    broader: commercial-building
    prompts: [a hotel building]
  bank:
    names: {en: bank, nl: bankgebouw, de: Bankgebäude, fr: banque}
    broader: commercial-building
    prompts: [a bank building]
  office-building:
    names: {en: office building, nl: kantoorgebouw, de: Bürogebäude, fr: immeuble de bureaux}
    uri: http://www.wikidata.org/entity/Q1021645
    broader: commercial-building
    prompts: [office building]
  petrol-station:
    names: {en: petrol station, nl: tankstation, de: Tankstelle, fr: station-service}
    synonyms: {en: [gas station, service station]}
    uri: http://www.wikidata.org/entity/Q205495
    broader: commercial-building
    prompts: [a gas station]
  kiosk:
    names: {en: kiosk, nl: kiosk, de: Kiosk, fr: kiosque}
    uri: http://www.wikidata.org/entity/Q693369
    broader: commercial-building
    prompts: [a kiosk, a newsstand]
  public-building:
    names: {en: public building, nl: openbaar gebouw, de: öffentliches Gebäude, fr: édifice public}
    uri: http://www.wikidata.org/entity/Q294422
    broader: building
    prompts: [a large public building]
  town-hall:
    names: {en: town hall, nl: stadhuis, de: Rathaus, fr: hôtel de ville}
    synonyms: {en: [city hall]}
    uri: http://www.wikidata.org/entity/Q25550691
    broader: public-building
    prompts: [town hall]
  courthouse:
    names: {en: courthouse, nl: gerechtsgebouw, de: Gerichtsgebäude, fr: palais de justice}
    uri: http://www.wikidata.org/entity/Q1137809
    broader: public-building
    prompts: [a courthouse building]
  parliament-building:
    names: {en: parliament building, nl: parlementsgebouw, de: Parlamentsgebäude, fr: édifice parlementaire}
    uri: http://www.wikidata.org/entity/Q7138926
    broader: public-building
    prompts: [a capitol or parliament building]
  school-building:
    names: {en: school building, nl: schoolgebouw, de: Schulgebäude, fr: bâtiment scolaire}
    synonyms: {en: [school, schoolhouse]}
    uri: http://www.wikidata.org/entity/Q1244442
    broader: public-building
    prompts: [a school building, a college building]
  museum-building:
    names: {en: museum building, nl: museumgebouw, de: Museumsgebäude, fr: musée}
    uri: http://www.wikidata.org/entity/Q24699794
    broader: public-building
    prompts: [a museum building]
  hospital-building:
    names: {en: hospital building, nl: ziekenhuisgebouw, de: Krankenhausgebäude, fr: bâtiment hospitalier}
    uri: http://www.wikidata.org/entity/Q39364723
    broader: public-building
    prompts: [hospital building]
  post-office:
    names: {en: post office, nl: postkantoor, de: Postamt, fr: bureau de poste}
    broader: public-building
    prompts: [a post office building]
  fire-station:
    names: {en: fire station, nl: brandweerkazerne, de: Feuerwache, fr: caserne de pompiers}
    uri: http://www.wikidata.org/entity/Q1195942
    broader: public-building
    prompts: [fire station]
  theatre-building:
    names: {en: theatre building, nl: theatergebouw, de: Theatergebäude, fr: théâtre (édifice)}
    synonyms: {en: [theater building]}
    uri: http://vocab.getty.edu/aat/300007117
    broader: public-building
    prompts: [the front of a theatre or cinema]
  prison:
    names: {en: prison, nl: gevangenis, de: Gefängnis, fr: prison}
    uri: http://www.wikidata.org/entity/Q40357
    broader: building
    sensitive: true
    prompts: [a prison]
  barracks:
    names: {en: barracks, nl: kazerne, de: Kaserne, fr: caserne}
    uri: http://www.wikidata.org/entity/Q131263
    broader: building
    prompts: [military barracks]
  place-of-worship:
    names: {en: place of worship, nl: gebedshuis, de: Sakralbau, fr: lieu de culte}
    uri: http://www.wikidata.org/entity/Q24398318
    broader: building
    prompts: [place of worship]
  church:
    names: {en: church, nl: kerkgebouw, de: Kirchengebäude, fr: église}
    uri: http://vocab.getty.edu/aat/300007466
    broader: place-of-worship
    prompts: [a church building]
  cathedral:
    names: {en: cathedral, nl: kathedraal, de: Kathedrale, fr: cathédrale}
    uri: http://www.wikidata.org/entity/Q2977
    broader: church
    prompts: [cathedral]
  chapel:
    names: {en: chapel, nl: kapel, de: Kapelle, fr: chapelle}
    uri: http://www.wikidata.org/entity/Q108325
    broader: church
    prompts: [a small chapel]
  monastery:
    names: {en: monastery, nl: klooster, de: Kloster, fr: monastère}
    uri: http://www.wikidata.org/entity/Q44613
    broader: place-of-worship
    prompts: [monastery]
  mosque:
    names: {en: mosque, nl: moskee, de: Moschee, fr: mosquée}
    uri: http://www.wikidata.org/entity/Q32815
    broader: place-of-worship
    prompts: [mosque]
  synagogue:
    names: {en: synagogue, nl: synagoge, de: Synagoge, fr: synagogue}
    uri: http://vocab.getty.edu/aat/300007590
    broader: place-of-worship
    prompts: [synagogue]
  temple:
    names: {en: temple, nl: tempel, de: Tempel, fr: temple}
    uri: http://vocab.getty.edu/aat/300007595
    broader: place-of-worship
    prompts: [temple]
  pagoda:
    names: {en: pagoda, nl: pagode, de: Pagode, fr: pagode}
    uri: http://www.wikidata.org/entity/Q199451
    broader: place-of-worship
    prompts: [pagoda]
  farm-building:
    names: {en: farm building, nl: agrarisch gebouw, de: landwirtschaftliches Gebäude, fr: bâtiment agricole}
    broader: building
    prompts: [farm buildings]
  barn:
    names: {en: barn, nl: boerenschuur, de: Scheune, fr: grange}
    uri: http://www.wikidata.org/entity/Q1303167
    broader: farm-building
    prompts: [barn]
  stable:
    names: {en: stable, nl: paardenstal, de: Pferdestall, fr: écurie}
    uri: http://www.wikidata.org/entity/Q214252
    broader: farm-building
    prompts: [a horse stable]
  silo:
    names: {en: silo, nl: silo, de: Silo, fr: silo}
    uri: http://www.wikidata.org/entity/Q213643
    broader: farm-building
    prompts: [silo]
  shed:
    names: {en: shed, nl: schuur, de: Schuppen, fr: cabane}
    uri: http://www.wikidata.org/entity/Q721931
    broader: building
    prompts: [a wooden shed]
  greenhouse:
    names: {en: greenhouse, nl: kas, de: Gewächshaus, fr: serre}
    uri: http://www.wikidata.org/entity/Q165044
    broader: building
    prompts: [greenhouse]
  industrial-building:
    names: {en: industrial building, nl: industrieel gebouw, de: Industriegebäude, fr: bâtiment industriel}
    synonyms: {en: [industrial facility]}
    broader: building
    prompts: [industrial buildings]
  factory:
    names: {en: factory, nl: fabriek, de: Fabrik, fr: usine}
    uri: http://www.wikidata.org/entity/Q83405
    broader: industrial-building
    prompts: [a factory building]
  sawmill:
    names: {en: sawmill, nl: houtzagerij, de: Sägewerk, fr: scierie}
    synonyms: {en: [lumber mill]}
    uri: http://www.wikidata.org/entity/Q505213
    broader: industrial-building
    prompts: [a sawmill, a lumber mill]
  smelter:
    names: {en: smelter, nl: smelterij, de: Hüttenwerk, fr: usine métallurgique}
    broader: industrial-building
    prompts: [a smelter, a steelworks with blast furnaces]
  power-station:
    names: {en: power station, nl: elektriciteitscentrale, de: Kraftwerk, fr: centrale électrique}
    uri: http://www.wikidata.org/entity/Q159719
    broader: industrial-building
    prompts: [power station]
  warehouse:
    names: {en: warehouse, nl: pakhuis, de: Lagerhalle, fr: entrepôt}
    uri: http://www.wikidata.org/entity/Q181623
    broader: industrial-building
    prompts: [warehouse]
  grain-elevator:
    names: {en: grain elevator, nl: graanelevator, de: Getreidespeicher, fr: élévateur à grains}
    broader: industrial-building
    prompts: [grain elevator]
  hangar:
    names: {en: hangar, nl: hangar, de: Hangar, fr: hangar d'aviation}
    uri: http://www.wikidata.org/entity/Q192375
    broader: industrial-building
    prompts: [an aircraft hangar]
  windmill:
    names: {en: windmill, nl: windmolen, de: Windmühle, fr: moulin à vent}
    uri: http://www.wikidata.org/entity/Q38720
    broader: building
    prompts: [windmill]
  watermill:
    names: {en: watermill, nl: watermolen, de: Wassermühle, fr: moulin à eau}
    uri: http://www.wikidata.org/entity/Q185187
    broader: building
    prompts: [watermill]
  railway-station:
    names: {en: railway station, nl: treinstation, de: Bahnhof, fr: gare}
    synonyms: {en: [railroad station, train station]}
    uri: http://www.wikidata.org/entity/Q55488
    broader: building
    prompts: [a railway station, a train depot]
  pavilion:
    names: {en: pavilion, nl: paviljoen, de: Pavillon, fr: pavillon}
    broader: building
    prompts: [a pavilion, a bandstand]
  observatory:
    names: {en: observatory, nl: sterrenwacht, de: Sternwarte, fr: observatoire}
    uri: http://www.wikidata.org/entity/Q62832
    broader: building
    prompts: [observatory]
  tower:
    names: {en: tower, nl: toren, de: Turm, fr: tour}
    uri: http://www.wikidata.org/entity/Q12518
    prompts: [a tower]
  steeple:
    names: {en: steeple, nl: kerktoren, de: Kirchturm, fr: clocher}
    broader: tower
    prompts: [a church steeple, a spire]
  clock-tower:
    names: {en: clock tower, nl: uurwerktoren, de: Uhrturm, fr: tour d'horloge}
    broader: tower
    prompts: [clock tower]
  minaret:
    names: {en: minaret, nl: minaret, de: Minarett, fr: minaret}
    broader: tower
    prompts: [minaret]
  lighthouse:
    names: {en: lighthouse, nl: vuurtoren, de: Leuchtturm, fr: phare}
    uri: http://vocab.getty.edu/aat/300007741
    broader: tower
    prompts: [lighthouse]
  water-tower:
    names: {en: water tower, nl: watertoren, de: Wasserturm, fr: château d'eau}
    uri: http://www.wikidata.org/entity/Q274153
    broader: tower
    prompts: [water tower]
  radio-mast:
    names: {en: radio mast, nl: zendmast, de: Sendemast, fr: pylône radio}
    uri: http://www.wikidata.org/entity/Q1068623
    broader: tower
    prompts: [radio mast]
  ruin:
    names: {en: ruins, nl: ruïne, de: Ruine, fr: ruines}
    uri: http://www.wikidata.org/entity/Q109607
    prompts: [ruins, a ruined building]
  fortification:
    names: {en: fortification, nl: vestingwerk, de: Befestigungsanlage, fr: fortification}
    synonyms: {en: [fort]}
    uri: http://www.wikidata.org/entity/Q57821
    prompts: [a fort, fortifications]
  city-wall:
    names: {en: city wall, nl: stadsmuur, de: Stadtmauer, fr: rempart}
    uri: http://www.wikidata.org/entity/Q16748868
    broader: fortification
    prompts: [city wall]
  trench:
    names: {en: trench, nl: loopgraaf, de: Schützengraben, fr: tranchée}
    uri: http://www.wikidata.org/entity/Q91764
    broader: fortification
    prompts: [a military trench]
  bunker:
    names: {en: bunker, nl: bunker, de: Bunker, fr: bunker}
    uri: http://www.wikidata.org/entity/Q91122
    broader: fortification
    prompts: [bunker]
  monument:
    names: {en: monument, nl: monument, de: Denkmal, fr: monument}
    uri: http://www.wikidata.org/entity/Q4989906
    prompts: [a monument, a memorial]
  obelisk:
    names: {en: obelisk, nl: obelisk, de: Obelisk, fr: obélisque}
    uri: http://www.wikidata.org/entity/Q170980
    broader: monument
    prompts: [obelisk]
  pyramid:
    names: {en: pyramid, nl: piramide, de: Pyramide, fr: pyramide}
    uri: http://www.wikidata.org/entity/Q12516
    broader: monument
    prompts: [pyramid]
  triumphal-arch:
    names: {en: triumphal arch, nl: triomfboog, de: Triumphbogen, fr: arc de triomphe}
    uri: http://www.wikidata.org/entity/Q143912
    broader: monument
    prompts: [triumphal arch]
  totem-pole:
    names: {en: totem pole, nl: totempaal, de: Totempfahl, fr: mât totémique}
    broader: monument
    prompts: [totem pole]
  fountain:
    names: {en: fountain, nl: fontein, de: Brunnen, fr: fontaine}
    uri: http://www.wikidata.org/entity/Q483453
    prompts: [fountain]
  well:
    names: {en: well, nl: waterput, de: Ziehbrunnen, fr: puits}
    uri: http://www.wikidata.org/entity/Q43483
    prompts: [a water well]
  bridge:
    names: {en: bridge, nl: brug, de: Brücke, fr: pont}
    uri: http://vocab.getty.edu/aat/300007836
    prompts: [bridge]
  arch-bridge:
    names: {en: arch bridge, nl: boogbrug, de: Bogenbrücke, fr: pont en arc}
    broader: bridge
    prompts: [a stone arch bridge]
  suspension-bridge:
    names: {en: suspension bridge, nl: hangbrug, de: Hängebrücke, fr: pont suspendu}
    broader: bridge
    prompts: [suspension bridge]
  truss-bridge:
    names: {en: truss bridge, nl: vakwerkbrug, de: Fachwerkbrücke, fr: pont en treillis}
    broader: bridge
    prompts: [a steel truss bridge]
  drawbridge:
    names: {en: drawbridge, nl: ophaalbrug, de: Zugbrücke, fr: pont-levis}
    broader: bridge
    prompts: [drawbridge]
  trestle:
    names: {en: trestle bridge, nl: schraagbrug, de: Gerüstpfeilerbrücke, fr: pont à tréteaux}
    broader: bridge
    prompts: [a wooden trestle bridge]
  footbridge:
    names: {en: footbridge, nl: voetgangersbrug, de: Fußgängerbrücke, fr: passerelle}
    broader: bridge
    prompts: [footbridge]
  viaduct:
    names: {en: viaduct, nl: viaduct, de: Viadukt, fr: viaduc}
    broader: bridge
    prompts: [a viaduct, an aqueduct]
  tunnel:
    names: {en: tunnel, nl: tunnel, de: Tunnel, fr: tunnel}
    uri: http://www.wikidata.org/entity/Q44377
    prompts: [tunnel]
  dam:
    names: {en: dam, nl: stuwdam, de: Staudamm, fr: barrage}
    uri: http://www.wikidata.org/entity/Q12323
    prompts: [dam]
  canal-lock:
    names: {en: canal lock, nl: sluis, de: Schleuse, fr: écluse}
    uri: http://www.wikidata.org/entity/Q105731
    prompts: [canal lock]
  dyke:
    names: {en: dyke, nl: dijk, de: Deich, fr: digue}
    synonyms: {en: [dike, levee]}
    uri: http://www.wikidata.org/entity/Q105190
    prompts: [a dike, a levee]
  harbour:
    names: {en: harbour, nl: haven, de: Hafen, fr: port}
    synonyms: {en: [harbor, port]}
    prompts: [a harbour, a port]
  quay:
    names: {en: quay, nl: kade, de: Kai, fr: quai}
    synonyms: {en: [wharf, dock]}
    uri: http://www.wikidata.org/entity/Q828909
    prompts: [a quay, a wharf]
  pier:
    names: {en: pier, nl: pier, de: Seebrücke, fr: jetée}
    uri: http://www.wikidata.org/entity/Q863454
    prompts: [a pier, a jetty]
  shipyard:
    names: {en: shipyard, nl: scheepswerf, de: Werft, fr: chantier naval}
    uri: http://www.wikidata.org/entity/Q190928
    prompts: [shipyard]
  airfield:
    names: {en: airfield, nl: vliegveld, de: Flugplatz, fr: aérodrome}
    synonyms: {en: [airport]}
    prompts: [an airfield, an airport]
  railway-track:
    names: {en: railway track, nl: spoorweg, de: Bahnstrecke, fr: voie ferrée}
    synonyms: {en: [railroad, railway, railroad track]}
    prompts: [railway tracks]
  railway-yard:
    names: {en: railway yard, nl: rangeerterrein, de: Rangierbahnhof, fr: gare de triage}
    synonyms: {en: [railroad yard]}
    broader: railway-track
    prompts: [a railroad yard]
  railway-platform:
    names: {en: railway platform, nl: perron, de: Bahnsteig, fr: quai de gare}
    prompts: [railway platform]
  mine:
    names: {en: mine, nl: mijn, de: Bergwerk, fr: mine}
    uri: http://www.wikidata.org/entity/Q820477
    prompts: [a mine with a headframe and spoil heaps, a mine entrance]
  quarry:
    names: {en: quarry, nl: steengroeve, de: Steinbruch, fr: carrière}
    uri: http://www.wikidata.org/entity/Q188040
    prompts: [quarry]
  oil-derrick:
    names: {en: oil derrick, nl: boortoren, de: Bohrturm, fr: derrick}
    prompts: [oil derricks]
  refinery:
    names: {en: refinery, nl: raffinaderij, de: Raffinerie, fr: raffinerie}
    prompts: [an oil refinery]
  storage-tank:
    names: {en: storage tank, nl: opslagtank, de: Lagertank, fr: réservoir de stockage}
    uri: http://www.wikidata.org/entity/Q1756525
    prompts: [large storage tanks]
  pipeline:
    names: {en: pipeline, nl: pijpleiding, de: Rohrleitung, fr: canalisation}
    prompts: [industrial pipes]
  construction-site:
    names: {en: construction site, nl: bouwplaats, de: Baustelle, fr: chantier}
    uri: http://www.wikidata.org/entity/Q360418
    prompts: [construction site]
  scaffolding:
    names: {en: scaffolding, nl: bouwsteiger, de: Baugerüst, fr: échafaudage}
    uri: http://www.wikidata.org/entity/Q233320
    prompts: [scaffolding]
  stadium:
    names: {en: stadium, nl: stadion, de: Stadion, fr: stade}
    uri: http://www.wikidata.org/entity/Q483110
    prompts: [stadium]
  racecourse:
    names: {en: racecourse, nl: renbaan, de: Rennbahn, fr: champ de courses}
    uri: http://www.wikidata.org/entity/Q1777138
    prompts: [a race track]
  swimming-pool:
    names: {en: swimming pool, nl: zwembad, de: Schwimmbad, fr: piscine}
    uri: http://www.wikidata.org/entity/Q1501
    prompts: [swimming pool]
  amphitheatre:
    names: {en: amphitheatre, nl: amfitheater, de: Amphitheater, fr: amphithéâtre}
    uri: http://www.wikidata.org/entity/Q54831
    prompts: [amphitheatre]
  market:
    names: {en: market, nl: markt, de: Markt, fr: marché}
    prompts: [a market with stalls]
  tent:
    names: {en: tent, nl: tent, de: Zelt, fr: tente}
    prompts: [a tent, tents]
  fence:
    names: {en: fence, nl: hek, de: Zaun, fr: clôture}
    uri: http://www.wikidata.org/entity/Q148571
    prompts: [a fence]
  barbed-wire:
    names: {en: barbed wire, nl: prikkeldraad, de: Stacheldraht, fr: fil barbelé}
    prompts: [barbed wire]
  gate:
    names: {en: gate, nl: poort, de: Tor, fr: portail}
    uri: http://vocab.getty.edu/aat/300002916
    prompts: [a gate, a gateway]
  wall:
    names: {en: wall, nl: muur, de: Mauer, fr: mur}
    uri: http://www.wikidata.org/entity/Q42948
    prompts: [a stone or brick wall]
  utility-pole:
    names: {en: utility pole, nl: leidingpaal, de: Leitungsmast, fr: poteau électrique}
    synonyms: {en: [telegraph pole, telephone pole]}
    prompts: [utility poles and wires, telegraph poles]
  pylon:
    names: {en: pylon, nl: hoogspanningsmast, de: Hochspannungsmast, fr: pylône électrique}
    prompts: [an electricity pylon]
  street-lamp:
    names: {en: street lamp, nl: straatlantaarn, de: Straßenlaterne, fr: réverbère}
    synonyms: {en: [streetlight, lamppost]}
    uri: http://www.wikidata.org/entity/Q503958
    prompts: [street lamp]
  chimney:
    names: {en: chimney, nl: schoorsteen, de: Schornstein, fr: cheminée}
    uri: http://www.wikidata.org/entity/Q170477
    prompts: [chimneys]
  smokestack:
    names: {en: smokestack, nl: fabrieksschoorsteen, de: Fabrikschornstein, fr: cheminée d'usine}
    broader: chimney
    prompts: [tall factory smokestacks]
  roof:
    names: {en: roof, nl: dak, de: Dach, fr: toit}
    prompts: [roofs, rooftops]
  dome:
    names: {en: dome, nl: koepel, de: Kuppel, fr: dôme}
    prompts: [a dome]
  column:
    names: {en: column, nl: zuil, de: Säule, fr: colonne}
    prompts: [classical columns]
  arch:
    names: {en: arch, nl: boog, de: Bogen, fr: arc}
    prompts: [an arch, an arcade]
  door:
    names: {en: door, nl: deur, de: Tür, fr: porte}
    uri: http://www.wikidata.org/entity/Q36794
    prompts: [a door, a doorway]
  window:
    names: {en: window, nl: raam, de: Fenster, fr: fenêtre}
    uri: http://www.wikidata.org/entity/Q35473
    prompts: [a window, windows]
  stained-glass:
    names: {en: stained glass, nl: glas-in-lood, de: Glasmalerei, fr: vitrail}
    broader: window
    prompts: [a stained glass window]
  shop-window:
    names: {en: shop window, nl: etalage, de: Schaufenster, fr: vitrine}
    broader: window
    prompts: [a shop window display]
  balcony:
    names: {en: balcony, nl: balkon, de: Balkon, fr: balcon}
    prompts: [balcony]
  porch:
    names: {en: porch, nl: veranda, de: Veranda, fr: porche}
    prompts: [a porch, a veranda]
  stairs:
    names: {en: staircase, nl: trap, de: Treppe, fr: escalier}
    synonyms: {en: [staircase]}
    uri: http://www.wikidata.org/entity/Q12511
    prompts: [stairs, a staircase, steps]
  awning:
    names: {en: awning, nl: luifel, de: Markise, fr: auvent}
    prompts: [awnings over shops]
  fireplace:
    names: {en: fireplace, nl: open haard, de: Kamin, fr: âtre}
    prompts: [fireplace]
  interior:
    names: {en: interior, nl: interieur, de: Innenraum, fr: intérieur}
    synonyms: {en: [interior view, room]}
    prompts: [an interior, the inside of a room]
  living-room:
    names: {en: living room, nl: woonkamer, de: Wohnzimmer, fr: salon}
    broader: interior
    prompts: [living room]
  bedroom:
    names: {en: bedroom, nl: slaapkamer, de: Schlafzimmer, fr: chambre à coucher}
    broader: interior
    prompts: [bedroom]
  kitchen:
    names: {en: kitchen, nl: keuken, de: Küche, fr: cuisine}
    broader: interior
    prompts: [kitchen]
  dining-room:
    names: {en: dining room, nl: eetzaal, de: Speisesaal, fr: salle à manger}
    broader: interior
    prompts: [dining room]
  bathroom:
    names: {en: bathroom, nl: badkamer, de: Badezimmer, fr: salle de bains}
    broader: interior
    prompts: [bathroom]
  office:
    names: {en: office, nl: kantoor, de: Büro, fr: bureau}
    broader: interior
    prompts: [the inside of an office]
  classroom:
    names: {en: classroom, nl: klaslokaal, de: Klassenzimmer, fr: salle de classe}
    broader: interior
    prompts: [classroom]
  library:
    names: {en: library, nl: bibliotheek, de: Bibliothek, fr: bibliothèque}
    broader: interior
    prompts: [the inside of a library]
  laboratory:
    names: {en: laboratory, nl: laboratorium, de: Labor, fr: laboratoire}
    broader: interior
    prompts: [laboratory]
  workshop:
    names: {en: workshop, nl: werkplaats, de: Werkstatt, fr: atelier}
    broader: interior
    prompts: [the inside of a workshop]
  factory-interior:
    names: {en: factory interior, nl: fabriekshal, de: Fabrikhalle, fr: intérieur d'usine}
    broader: interior
    prompts: [the inside of a factory]
  shop-interior:
    names: {en: shop interior, nl: winkelinterieur, de: Ladeninneres, fr: intérieur de magasin}
    broader: interior
    prompts: [the inside of a shop]
  restaurant:
    names: {en: restaurant, nl: restaurant, de: Restaurant, fr: restaurant}
    broader: interior
    prompts: [the inside of a restaurant or cafe]
  bar:
    names: {en: bar, nl: café, de: Kneipe, fr: bar}
    broader: interior
    prompts: [the inside of a bar or saloon]
  hospital-ward:
    names: {en: hospital ward, nl: ziekenzaal, de: Krankensaal, fr: salle d'hôpital}
    broader: interior
    sensitive: true
    prompts: [a hospital ward with beds]
  church-interior:
    names: {en: church interior, nl: kerkinterieur, de: Kircheninneres, fr: intérieur d'église}
    broader: interior
    prompts: [church interior]
  auditorium:
    names: {en: auditorium, nl: gehoorzaal, de: Zuschauerraum, fr: auditorium}
    broader: interior
    prompts: [auditorium]
  courtroom:
    names: {en: courtroom, nl: rechtszaal, de: Gerichtssaal, fr: salle d'audience}
    broader: interior
    sensitive: true
    prompts: [courtroom]
  gallery:
    names: {en: gallery, nl: museumzaal, de: Ausstellungsraum, fr: salle d'exposition}
    broader: interior
    prompts: [the inside of a museum gallery]
  corridor:
    names: {en: corridor, nl: gang, de: Flur, fr: couloir}
    uri: http://www.wikidata.org/entity/Q1135449
    broader: interior
    prompts: [corridor]
  gymnasium:
    names: {en: gymnasium, nl: gymzaal, de: Turnhalle, fr: gymnase}
    uri: http://www.wikidata.org/entity/Q14092
    broader: interior
    prompts: ["a gymnasium, a sports hall"]
  artist-studio:
    names: {en: artist's studio, nl: atelier, de: Atelier, fr: atelier d'artiste}
    broader: interior
    prompts: [an artist's studio]
  stage:
    names: {en: stage, nl: podium, de: Bühne, fr: scène}
    prompts: [a theatre stage]
  vehicle:
    names: {en: vehicle, nl: voertuig, de: Fahrzeug, fr: véhicule}
    prompts: [a vehicle, vehicles]
  motor-vehicle:
    names: {en: motor vehicle, nl: motorvoertuig, de: Kraftfahrzeug, fr: véhicule à moteur}
    broader: vehicle
    prompts: [a motor vehicle]
  car:
    names: {en: car, nl: auto, de: Auto, fr: voiture}
    synonyms: {en: [automobile, motor car]}
    uri: http://vocab.getty.edu/aat/300178739
    broader: motor-vehicle
    prompts: [a car, an automobile, vintage cars]
  racing-car:
    names: {en: racing car, nl: raceauto, de: Rennwagen, fr: voiture de course}
    synonyms: {en: [race car]}
    broader: car
    prompts: [racing car]
  taxi:
    names: {en: taxi, nl: taxi, de: Taxi, fr: taxi}
    broader: car
    prompts: [taxi]
  truck:
    names: {en: truck, nl: vrachtwagen, de: Lastwagen, fr: camion}
    synonyms: {en: [lorry]}
    uri: http://www.wikidata.org/entity/Q43193
    broader: motor-vehicle
    prompts: [a truck]
  bus:
    names: {en: bus, nl: bus, de: Bus, fr: autobus}
    uri: http://www.wikidata.org/entity/Q5638
    broader: motor-vehicle
    prompts: [bus]
  ambulance:
    names: {en: ambulance, nl: ambulance, de: Krankenwagen, fr: ambulance}
    broader: motor-vehicle
    prompts: [ambulance]
  fire-engine:
    names: {en: fire engine, nl: brandweerwagen, de: Feuerwehrfahrzeug, fr: véhicule d'incendie}
    broader: motor-vehicle
    prompts: [fire engine]
  motorcycle:
    names: {en: motorcycle, nl: motorfiets, de: Motorrad, fr: moto}
    uri: http://www.wikidata.org/entity/Q34493
    broader: motor-vehicle
    prompts: [motorcycle]
  tractor:
    names: {en: tractor, nl: tractor, de: Traktor, fr: tracteur}
    broader: motor-vehicle
    prompts: [tractor]
  tank:
    names: {en: tank, nl: tank, de: Panzer, fr: char d'assaut}
    broader: motor-vehicle
    prompts: [a military tank]
  jeep:
    names: {en: jeep, nl: jeep, de: Jeep, fr: jeep}
    broader: motor-vehicle
    prompts: [a military jeep]
  bulldozer:
    names: {en: bulldozer, nl: bulldozer, de: Planierraupe, fr: bulldozer}
    broader: motor-vehicle
    prompts: [bulldozer]
  caravan:
    names: {en: caravan, nl: caravan, de: Wohnwagen, fr: caravane}
    broader: vehicle
    prompts: [a camping trailer]
  horse-drawn-vehicle:
    names: {en: horse-drawn vehicle, nl: paard en wagen, de: Pferdewagen, fr: voiture à cheval}
    broader: vehicle
    prompts: [a horse-drawn vehicle, horses pulling a wagon]
  carriage:
    names: {en: carriage, nl: rijtuig, de: Kutsche, fr: calèche}
    broader: horse-drawn-vehicle
    prompts: [a horse-drawn carriage, a buggy]
  stagecoach:
    names: {en: stagecoach, nl: postkoets, de: Postkutsche, fr: diligence}
    broader: horse-drawn-vehicle
    prompts: [stagecoach]
  covered-wagon:
    names: {en: covered wagon, nl: huifkar, de: Planwagen, fr: chariot bâché}
    broader: horse-drawn-vehicle
    prompts: [covered wagon]
  chariot:
    names: {en: chariot, nl: strijdwagen, de: Streitwagen, fr: char antique}
    broader: horse-drawn-vehicle
    prompts: [chariot]
  cart:
    names: {en: cart, nl: kar, de: Karren, fr: charrette}
    broader: vehicle
    prompts: [a cart, a wooden wagon]
  handcart:
    names: {en: handcart, nl: handkar, de: Handkarren, fr: charrette à bras}
    broader: cart
    prompts: [a handcart, a pushcart]
  wheelbarrow:
    names: {en: wheelbarrow, nl: kruiwagen, de: Schubkarre, fr: brouette}
    broader: vehicle
    prompts: [wheelbarrow]
  rickshaw:
    names: {en: rickshaw, nl: riksja, de: Rikscha, fr: pousse-pousse}
    broader: vehicle
    prompts: [rickshaw]
  sledge:
    names: {en: sledge, nl: slee, de: Schlitten, fr: traîneau}
    synonyms: {en: [sled, sleigh]}
    broader: vehicle
    prompts: [a sledge, a sleigh]
  bicycle:
    names: {en: bicycle, nl: fiets, de: Fahrrad, fr: bicyclette}
    uri: http://www.wikidata.org/entity/Q11442
    broader: vehicle
    prompts: [bicycle]
  pram:
    names: {en: pram, nl: kinderwagen, de: Kinderwagen, fr: landau}
    synonyms: {en: [baby carriage]}
    broader: vehicle
    prompts: [a pram, a perambulator]
  wheelchair:
    names: {en: wheelchair, nl: rolstoel, de: Rollstuhl, fr: fauteuil roulant}
    broader: vehicle
    prompts: [wheelchair]
  parade-float:
    names: {en: parade float, nl: praalwagen, de: Festwagen, fr: char de parade}
    broader: vehicle
    prompts: [a decorated parade float]
  rail-vehicle:
    names: {en: rail vehicle, nl: railvoertuig, de: Schienenfahrzeug, fr: véhicule ferroviaire}
    broader: vehicle
    prompts: [a railway vehicle]
  train:
    names: {en: train, nl: trein, de: Zug, fr: train}
    uri: http://www.wikidata.org/entity/Q870
    broader: rail-vehicle
    prompts: [train]
  locomotive:
    names: {en: locomotive, nl: locomotief, de: Lokomotive, fr: locomotive}
    broader: rail-vehicle
    prompts: [locomotive]
  steam-locomotive:
    names: {en: steam locomotive, nl: stoomlocomotief, de: Dampflokomotive, fr: locomotive à vapeur}
    broader: locomotive
    prompts: [steam locomotive]
  freight-wagon:
    names: {en: freight wagon, nl: goederenwagon, de: Güterwagen, fr: wagon de marchandises}
    synonyms: {en: [freight car, railroad freight car]}
    broader: rail-vehicle
    prompts: [railroad freight cars]
  railway-carriage:
    names: {en: railway carriage, nl: spoorrijtuig, de: Reisezugwagen, fr: voiture de chemin de fer}
    broader: rail-vehicle
    prompts: [a railway passenger car]
  tram:
    names: {en: tram, nl: tram, de: Straßenbahn, fr: tramway}
    synonyms: {en: [streetcar]}
    broader: rail-vehicle
    prompts: [a tram, a streetcar]
  cable-car:
    names: {en: cable car, nl: kabelbaan, de: Seilbahn, fr: téléphérique}
    broader: vehicle
    prompts: [an aerial cable car]
  watercraft:
    names: {en: watercraft, nl: vaartuig, de: Wasserfahrzeug, fr: engin nautique}
    broader: vehicle
    prompts: [a boat or ship]
  boat:
    names: {en: boat, nl: boot, de: Boot, fr: bateau}
    uri: http://vocab.getty.edu/aat/300178749
    broader: watercraft
    prompts: [a boat, small boats]
  rowing-boat:
    names: {en: rowing boat, nl: roeiboot, de: Ruderboot, fr: barque}
    synonyms: {en: [rowboat]}
    broader: boat
    prompts: [rowing boat]
  canoe:
    names: {en: canoe, nl: kano, de: Kanu, fr: canoë}
    broader: boat
    prompts: [a canoe, a kayak]
  sailing-boat:
    names: {en: sailing boat, nl: zeilboot, de: Segelboot, fr: voilier}
    synonyms: {en: [sailboat]}
    broader: boat
    prompts: [sailing boat]
  motorboat:
    names: {en: motorboat, nl: motorboot, de: Motorboot, fr: bateau à moteur}
    broader: boat
    prompts: [motorboat]
  fishing-boat:
    names: {en: fishing boat, nl: vissersboot, de: Fischerboot, fr: bateau de pêche}
    broader: boat
    prompts: [fishing boat]
  gondola:
    names: {en: gondola, nl: gondel, de: Gondel, fr: gondole}
    broader: boat
    prompts: [a Venetian gondola]
  barge:
    names: {en: barge, nl: aak, de: Lastkahn, fr: péniche}
    broader: watercraft
    prompts: [barge]
  raft:
    names: {en: raft, nl: vlot, de: Floß, fr: radeau}
    broader: watercraft
    prompts: [raft]
  ferry:
    names: {en: ferry, nl: veerboot, de: Fähre, fr: ferry}
    broader: watercraft
    prompts: [ferry]
  tugboat:
    names: {en: tugboat, nl: sleepboot, de: Schleppschiff, fr: remorqueur}
    broader: watercraft
    prompts: [tugboat]
  ship:
    names: {en: ship, nl: schip, de: Schiff, fr: navire}
    uri: http://www.wikidata.org/entity/Q11446
    broader: watercraft
    prompts: [a ship]
  sailing-ship:
    names: {en: sailing ship, nl: zeilschip, de: Segelschiff, fr: navire à voiles}
    broader: ship
    prompts: [a tall sailing ship]
  steamship:
    names: {en: steamship, nl: stoomschip, de: Dampfschiff, fr: navire à vapeur}
    broader: ship
    prompts: [steamship]
  paddle-steamer:
    names: {en: paddle steamer, nl: raderstoomboot, de: Raddampfer, fr: bateau à roues à aubes}
    broader: ship
    prompts: [paddle steamer]
  ocean-liner:
    names: {en: ocean liner, nl: oceaanlijner, de: Ozeandampfer, fr: paquebot}
    broader: ship
    prompts: [ocean liner]
  cargo-ship:
    names: {en: cargo ship, nl: vrachtschip, de: Frachtschiff, fr: cargo}
    broader: ship
    prompts: [cargo ship]
  warship:
    names: {en: warship, nl: oorlogsschip, de: Kriegsschiff, fr: navire de guerre}
    broader: ship
    prompts: [a warship, a battleship]
  submarine:
    names: {en: submarine, nl: onderzeeboot, de: U-Boot, fr: sous-marin}
    uri: http://www.wikidata.org/entity/Q2811
    broader: watercraft
    prompts: [submarine]
  aircraft:
    names: {en: aircraft, nl: luchtvaartuig, de: Luftfahrzeug, fr: aéronef}
    broader: vehicle
    prompts: [aircraft]
  aeroplane:
    names: {en: aeroplane, nl: vliegtuig, de: Flugzeug, fr: avion}
    synonyms: {en: [airplane]}
    uri: http://www.wikidata.org/entity/Q197
    broader: aircraft
    prompts: [an airplane]
  biplane:
    names: {en: biplane, nl: dubbeldekker, de: Doppeldecker, fr: biplan}
    broader: aeroplane
    prompts: [biplane]
  military-aircraft:
    names: {en: military aircraft, nl: militair vliegtuig, de: Militärflugzeug, fr: avion militaire}
    broader: aeroplane
    prompts: [a military airplane, a bomber or fighter plane]
  seaplane:
    names: {en: seaplane, nl: watervliegtuig, de: Wasserflugzeug, fr: hydravion}
    broader: aeroplane
    prompts: [seaplane]
  airliner:
    names: {en: airliner, nl: verkeersvliegtuig, de: Verkehrsflugzeug, fr: avion de ligne}
    broader: aeroplane
    prompts: [airliner]
  helicopter:
    names: {en: helicopter, nl: helikopter, de: Hubschrauber, fr: hélicoptère}
    broader: aircraft
    prompts: [helicopter]
  airship:
    names: {en: airship, nl: luchtschip, de: Luftschiff, fr: dirigeable}
    broader: aircraft
    prompts: [an airship, a zeppelin]
  balloon:
    names: {en: balloon, nl: luchtballon, de: Ballon, fr: montgolfière}
    synonyms: {en: [hot-air balloon]}
    broader: aircraft
    prompts: [a hot air balloon]
  rocket:
    names: {en: rocket, nl: raket, de: Rakete, fr: fusée}
    broader: vehicle
    prompts: [rocket]
  parachute:
    names: {en: parachute, nl: parachute, de: Fallschirm, fr: parachute}
    prompts: [parachute]
  wheel:
    names: {en: wheel, nl: wiel, de: Rad, fr: roue}
    prompts: [a large wheel, spoked wheels]
  tyre:
    names: {en: tyre, nl: luchtband, de: Reifen, fr: pneu}
    synonyms: {en: [tire]}
    prompts: [tyres]
  propeller:
    names: {en: propeller, nl: propeller, de: Propeller, fr: hélice}
    prompts: [propeller]
  anchor:
    names: {en: anchor, nl: anker, de: Anker, fr: ancre}
    prompts: [anchor]
  machine:
    names: {en: machine, nl: machine, de: Maschine, fr: machine}
    prompts: [a machine, machinery]
  engine:
    names: {en: engine, nl: motor, de: Motor, fr: moteur}
    broader: machine
    prompts: [an engine, a motor]
  steam-engine:
    names: {en: steam engine, nl: stoommachine, de: Dampfmaschine, fr: machine à vapeur}
    broader: machine
    prompts: [a stationary steam engine]
  turbine:
    names: {en: turbine, nl: turbine, de: Turbine, fr: turbine}
    broader: machine
    prompts: [a turbine, a generator]
  crane:
    names: {en: crane, nl: hijskraan, de: Kran, fr: grue}
    uri: http://www.wikidata.org/entity/Q178692
    broader: machine
    prompts: [a lifting crane]
  excavator:
    names: {en: excavator, nl: graafmachine, de: Bagger, fr: pelle mécanique}
    broader: machine
    prompts: [an excavator, a steam shovel]
  dredger:
    names: {en: dredger, nl: baggermolen, de: Schwimmbagger, fr: drague}
    broader: machine
    prompts: [dredger]
  conveyor-belt:
    names: {en: conveyor belt, nl: transportband, de: Förderband, fr: bande transporteuse}
    broader: machine
    prompts: [conveyor belt]
  lathe:
    names: {en: lathe, nl: draaibank, de: Drehbank, fr: tour (machine-outil)}
    broader: machine
    prompts: [lathe]
  printing-press:
    names: {en: printing press, nl: drukpers, de: Druckpresse, fr: presse d'imprimerie}
    broader: machine
    prompts: [printing press]
  loom:
    names: {en: loom, nl: weefgetouw, de: Webstuhl, fr: métier à tisser}
    broader: machine
    prompts: [loom]
  spinning-wheel:
    names: {en: spinning wheel, nl: spinnewiel, de: Spinnrad, fr: rouet}
    broader: machine
    prompts: [spinning wheel]
  sewing-machine:
    names: {en: sewing machine, nl: naaimachine, de: Nähmaschine, fr: machine à coudre}
    broader: machine
    prompts: [sewing machine]
  pump:
    names: {en: pump, nl: pomp, de: Pumpe, fr: pompe}
    broader: machine
    prompts: [pump]
  farm-machinery:
    names: {en: farm machinery, nl: landbouwmachine, de: Landmaschine, fr: machine agricole}
    broader: machine
    prompts: [farm machinery]
  plough:
    names: {en: plough, nl: ploeg, de: Pflug, fr: charrue}
    synonyms: {en: [plow]}
    broader: farm-machinery
    prompts: [a plough]
  harvester:
    names: {en: harvester, nl: oogstmachine, de: Erntemaschine, fr: moissonneuse}
    broader: farm-machinery
    prompts: [a combine harvester, a threshing machine]
  typewriter:
    names: {en: typewriter, nl: schrijfmachine, de: Schreibmaschine, fr: machine à écrire}
    uri: http://vocab.getty.edu/aat/300189134
    broader: machine
    prompts: [typewriter]
  cash-register:
    names: {en: cash register, nl: kassa, de: Registrierkasse, fr: caisse enregistreuse}
    broader: machine
    prompts: [cash register]
  computer:
    names: {en: computer, nl: computer, de: Computer, fr: ordinateur}
    uri: http://vocab.getty.edu/aat/300024521
    broader: machine
    prompts: [computer]
  furnace:
    names: {en: furnace, nl: industriële oven, de: Industrieofen, fr: four industriel}
    prompts: [an industrial furnace]
  control-panel:
    names: {en: control panel, nl: bedieningspaneel, de: Schalttafel, fr: tableau de commande}
    prompts: [a control panel with dials and switches]
  gear:
    names: {en: gear, nl: tandwiel, de: Zahnrad, fr: engrenage}
    prompts: [gears and cogwheels]
  tool:
    names: {en: tool, nl: gereedschap, de: Werkzeug, fr: outil}
    uri: http://vocab.getty.edu/aat/300024841
    prompts: [tools, a hand tool]
  hammer:
    names: {en: hammer, nl: hamer, de: Hammer, fr: marteau}
    broader: tool
    prompts: [hammer]
  axe:
    names: {en: axe, nl: bijl, de: Axt, fr: hache}
    broader: tool
    prompts: [axe]
  saw:
    names: {en: saw, nl: zaag, de: Säge, fr: scie}
    broader: tool
    prompts: [a hand saw]
  shovel:
    names: {en: shovel, nl: schop, de: Schaufel, fr: pelle}
    broader: tool
    prompts: [a shovel, a spade]
  pickaxe:
    names: {en: pickaxe, nl: pikhouweel, de: Spitzhacke, fr: pioche}
    broader: tool
    prompts: [pickaxe]
  hoe:
    names: {en: hoe, nl: schoffel, de: Hacke, fr: houe}
    broader: tool
    prompts: [hoe]
  rake:
    names: {en: rake, nl: hark, de: Rechen, fr: râteau}
    broader: tool
    prompts: [rake]
  pitchfork:
    names: {en: pitchfork, nl: hooivork, de: Heugabel, fr: fourche}
    broader: tool
    prompts: [pitchfork]
  scythe:
    names: {en: scythe, nl: zeis, de: Sense, fr: faux}
    broader: tool
    prompts: [a scythe, a sickle]
  drill:
    names: {en: drill, nl: boormachine, de: Bohrmaschine, fr: perceuse}
    broader: tool
    prompts: [a power drill, a rivet gun]
  scissors:
    names: {en: scissors, nl: schaar, de: Schere, fr: ciseaux}
    uri: http://www.wikidata.org/entity/Q40847
    broader: tool
    prompts: [scissors]
  knife:
    names: {en: knife, nl: mes, de: Messer, fr: couteau}
    uri: http://vocab.getty.edu/aat/300024668
    broader: tool
    prompts: [knife]
  broom:
    names: {en: broom, nl: bezem, de: Besen, fr: balai}
    broader: tool
    prompts: [broom]
  anvil:
    names: {en: anvil, nl: aambeeld, de: Amboss, fr: enclume}
    prompts: [anvil]
  ladder:
    names: {en: ladder, nl: ladder, de: Leiter, fr: échelle}
    prompts: [ladder]
  rope:
    names: {en: rope, nl: touw, de: Seil, fr: corde}
    prompts: [rope]
  chain:
    names: {en: chain, nl: ketting, de: Kette, fr: chaîne}
    uri: http://vocab.getty.edu/aat/300014625
    prompts: [chain]
  fishing-net:
    names: {en: fishing net, nl: visnet, de: Fischernetz, fr: filet de pêche}
    prompts: [fishing net]
  fishing-rod:
    names: {en: fishing rod, nl: hengel, de: Angelrute, fr: canne à pêche}
    prompts: [fishing rod]
  beehive:
    names: {en: beehive, nl: bijenkorf, de: Bienenstock, fr: ruche}
    uri: http://www.wikidata.org/entity/Q165107
    prompts: [beehive]
  telephone:
    names: {en: telephone, nl: telefoon, de: Telefon, fr: téléphone}
    uri: http://vocab.getty.edu/aat/300249768
    prompts: [telephone]
  radio:
    names: {en: radio, nl: radiotoestel, de: Radiogerät, fr: poste de radio}
    prompts: [a radio set]
  television:
    names: {en: television, nl: televisietoestel, de: Fernsehgerät, fr: téléviseur}
    prompts: [a television set]
  camera:
    names: {en: camera, nl: camera, de: Kamera, fr: appareil photo}
    uri: http://www.wikidata.org/entity/Q15328
    prompts: [camera]
  microphone:
    names: {en: microphone, nl: microfoon, de: Mikrofon, fr: microphone}
    prompts: [microphone]
  gramophone:
    names: {en: gramophone, nl: grammofoon, de: Grammofon, fr: gramophone}
    prompts: [gramophone]
  clock:
    names: {en: clock, nl: uurwerk, de: Uhr, fr: horloge}
    uri: http://vocab.getty.edu/aat/300041575
    prompts: [clock]
  scientific-instrument:
    names: {en: scientific instrument, nl: wetenschappelijk instrument, de: wissenschaftliches Instrument, fr: instrument scientifique}
    prompts: [scientific instrument]
  telescope:
    names: {en: telescope, nl: telescoop, de: Teleskop, fr: télescope}
    uri: http://www.wikidata.org/entity/Q4213
    broader: scientific-instrument
    prompts: [telescope]
  microscope:
    names: {en: microscope, nl: microscoop, de: Mikroskop, fr: microscope}
    broader: scientific-instrument
    prompts: [microscope]
  compass:
    names: {en: compass, nl: kompas, de: Kompass, fr: boussole}
    broader: scientific-instrument
    prompts: [a navigation compass]
  weighing-scales:
    names: {en: weighing scales, nl: weegschaal, de: Waage, fr: balance}
    broader: scientific-instrument
    prompts: [weighing scales]
  globe:
    names: {en: globe, nl: globe, de: Globus, fr: globe terrestre}
    broader: scientific-instrument
    prompts: [a terrestrial globe]
  binoculars:
    names: {en: binoculars, nl: verrekijker, de: Fernglas, fr: jumelles}
    prompts: [binoculars]
  hourglass:
    names: {en: hourglass, nl: zandloper, de: Sanduhr, fr: sablier}
    prompts: [hourglass]
  weapon:
    names: {en: weapon, nl: wapen, de: Waffe, fr: arme}
    uri: http://vocab.getty.edu/aat/300036926
    prompts: [a weapon, weapons]
  firearm:
    names: {en: firearm, nl: vuurwapen, de: Schusswaffe, fr: arme à feu}
    synonyms: {en: [gun]}
    broader: weapon
    prompts: [a gun]
  rifle:
    names: {en: rifle, nl: geweer, de: Gewehr, fr: fusil}
    broader: firearm
    prompts: [a rifle, a musket]
  pistol:
    names: {en: pistol, nl: pistool, de: Pistole, fr: pistolet}
    broader: firearm
    prompts: [pistol]
  machine-gun:
    names: {en: machine gun, nl: machinegeweer, de: Maschinengewehr, fr: mitrailleuse}
    broader: firearm
    prompts: [machine gun]
  artillery:
    names: {en: artillery, nl: artillerie, de: Artillerie, fr: artillerie}
    synonyms: {en: [cannon]}
    broader: weapon
    prompts: [artillery, a cannon]
  sword:
    names: {en: sword, nl: zwaard, de: Schwert, fr: épée}
    broader: weapon
    prompts: [sword]
  dagger:
    names: {en: dagger, nl: dolk, de: Dolch, fr: poignard}
    broader: weapon
    prompts: [dagger]
  spear:
    names: {en: spear, nl: speer, de: Speer, fr: lance}
    broader: weapon
    prompts: [a spear, a lance]
  bow-and-arrow:
    names: {en: bow and arrow, nl: pijl en boog, de: Pfeil und Bogen, fr: arc et flèche}
    broader: weapon
    prompts: [bow and arrow]
  ammunition:
    names: {en: ammunition, nl: munitie, de: Munition, fr: munitions}
    broader: weapon
    prompts: [bombs and artillery shells]
  shield:
    names: {en: shield, nl: schild, de: Schutzschild, fr: bouclier}
    prompts: [a warrior's shield]
  armour:
    names: {en: armour, nl: harnas, de: Rüstung, fr: armure}
    synonyms: {en: [armor]}
    prompts: [a suit of armour]
  headgear:
    names: {en: headgear, nl: hoofddeksel, de: Kopfbedeckung, fr: couvre-chef}
    uri: http://vocab.getty.edu/aat/300209285
    prompts: [a person wearing something on the head]
  hat:
    names: {en: hat, nl: hoed, de: Hut, fr: chapeau}
    uri: http://vocab.getty.edu/aat/300046106
    broader: headgear
    prompts: [a hat, a person wearing a hat]
  top-hat:
    names: {en: top hat, nl: hoge hoed, de: Zylinderhut, fr: haut-de-forme}
    broader: hat
    prompts: [a person in a top hat]
  bowler-hat:
    names: {en: bowler hat, nl: bolhoed, de: Melone (Hut), fr: chapeau melon}
    broader: hat
    prompts: [a person in a bowler hat]
  straw-hat:
    names: {en: straw hat, nl: strohoed, de: Strohhut, fr: chapeau de paille}
    broader: hat
    prompts: [a person in a straw hat]
  wide-brimmed-hat:
    names: {en: wide-brimmed hat, nl: breedgerande hoed, de: breitkrempiger Hut, fr: chapeau à large bord}
    broader: hat
    prompts: [a person in a wide-brimmed hat]
  tricorn:
    names: {en: tricorn, nl: driekante steek, de: Dreispitz, fr: tricorne}
    broader: hat
    prompts: [a person in a tricorn or bicorne hat]
  cap:
    names: {en: cap, nl: pet, de: Mütze, fr: casquette}
    broader: headgear
    prompts: [a person wearing a cap]
  bonnet:
    names: {en: bonnet, nl: kaphoed, de: Haube, fr: capote (coiffure)}
    uri: http://vocab.getty.edu/aat/300210720
    broader: headgear
    prompts: [a person wearing a bonnet]
  headscarf:
    names: {en: headscarf, nl: hoofddoek, de: Kopftuch, fr: foulard de tête}
    broader: headgear
    prompts: [a person wearing a headscarf]
  turban:
    names: {en: turban, nl: tulband, de: Turban, fr: turban}
    broader: headgear
    prompts: [a person wearing a turban]
  helmet:
    names: {en: helmet, nl: helm, de: Helm, fr: casque}
    broader: headgear
    prompts: [a person wearing a helmet]
  crown:
    names: {en: crown, nl: kroon, de: Krone, fr: couronne}
    broader: headgear
    prompts: [a royal crown]
  veil:
    names: {en: veil, nl: sluier, de: Schleier, fr: voile}
    uri: http://vocab.getty.edu/aat/300046128
    broader: headgear
    prompts: [a person wearing a veil]
  uniform:
    names: {en: uniform, nl: uniform, de: Uniform, fr: uniforme}
    prompts: [a person in uniform]
  military-uniform:
    names: {en: military uniform, nl: militair uniform, de: Militäruniform, fr: uniforme militaire}
    broader: uniform
    prompts: [military uniform]
  sports-kit:
    names: {en: sports kit, nl: sporttenue, de: Sportkleidung, fr: tenue de sport}
    broader: uniform
    prompts: [a player in a sports uniform]
  suit:
    names: {en: suit, nl: pak, de: Anzug, fr: costume}
    uri: http://vocab.getty.edu/aat/300209863
    prompts: [a person in a suit and tie]
  dress:
    names: {en: dress, nl: jurk, de: Kleid, fr: robe}
    uri: http://vocab.getty.edu/aat/300046159
    prompts: [a person wearing a long dress, a gown]
  wedding-dress:
    names: {en: wedding dress, nl: trouwjurk, de: Hochzeitskleid, fr: robe de mariage}
    uri: http://vocab.getty.edu/aat/300255177
    broader: dress
    prompts: [wedding dress]
  coat:
    names: {en: coat, nl: jas, de: Mantel, fr: manteau}
    uri: http://vocab.getty.edu/aat/300046143
    prompts: [a person wearing an overcoat]
  fur-coat:
    names: {en: fur coat, nl: bontjas, de: Pelzmantel, fr: manteau de fourrure}
    broader: coat
    prompts: [a person wearing furs]
  cloak:
    names: {en: cloak, nl: cape, de: Umhang, fr: cape}
    uri: http://vocab.getty.edu/aat/300046142
    prompts: [a person wearing a cloak or cape]
  robe:
    names: {en: robe, nl: gewaad, de: Gewand, fr: robe drapée}
    uri: http://vocab.getty.edu/aat/300209852
    prompts: [a figure in flowing robes]
  kimono:
    names: {en: kimono, nl: kimono, de: Kimono, fr: kimono}
    prompts: [kimono]
  shawl:
    names: {en: shawl, nl: omslagdoek, de: Schultertuch, fr: châle}
    uri: http://vocab.getty.edu/aat/300209991
    prompts: [a person wearing a shawl]
  apron:
    names: {en: apron, nl: schort, de: Schürze, fr: tablier}
    prompts: [a person wearing an apron]
  overalls:
    names: {en: overalls, nl: overall, de: Arbeitsanzug, fr: bleu de travail}
    prompts: [a person wearing overalls]
  swimwear:
    names: {en: swimwear, nl: badkleding, de: Badekleidung, fr: maillot de bain}
    uri: http://www.wikidata.org/entity/Q7223116
    prompts: [people in bathing suits]
  academic-dress:
    names: {en: academic dress, nl: academische toga, de: akademischer Talar, fr: toge universitaire}
    prompts: [graduates in caps and gowns]
  fancy-dress:
    names: {en: fancy dress, nl: verkleedkleding, de: Verkleidung, fr: déguisement}
    prompts: [people in fancy dress costumes]
  necktie:
    names: {en: necktie, nl: stropdas, de: Krawatte, fr: cravate}
    uri: http://www.wikidata.org/entity/Q44416
    prompts: [a person wearing a necktie]
  bow-tie:
    names: {en: bow tie, nl: vlinderdas, de: Fliege (Kleidung), fr: nœud papillon}
    prompts: [a person wearing a bow tie]
  ruff:
    names: {en: ruff, nl: plooikraag, de: Halskrause, fr: fraise (col)}
    prompts: [a person wearing a ruff collar]
  lace:
    names: {en: lace, nl: kant, de: Spitze, fr: dentelle}
    uri: http://vocab.getty.edu/aat/300132861
    prompts: [lace fabric]
  glove:
    names: {en: glove, nl: handschoen, de: Handschuh, fr: gant}
    uri: http://vocab.getty.edu/aat/300148821
    prompts: [gloves]
  footwear:
    names: {en: footwear, nl: schoeisel, de: Schuhwerk, fr: chaussure}
    synonyms: {en: [shoe]}
    prompts: [shoes]
  boot:
    names: {en: boot, nl: laars, de: Stiefel, fr: botte}
    broader: footwear
    prompts: [boots]
  clog:
    names: {en: clog, nl: klomp, de: Holzschuh, fr: sabot}
    broader: footwear
    prompts: [wooden clogs]
  wig:
    names: {en: wig, nl: pruik, de: Perücke, fr: perruque}
    prompts: [a person in a powdered wig]
  spectacles:
    names: {en: spectacles, nl: bril, de: Brille, fr: lunettes}
    synonyms: {en: [eyeglasses]}
    prompts: [a person wearing glasses]
  mask:
    names: {en: mask, nl: masker, de: Maske, fr: masque}
    prompts: [mask]
  gas-mask:
    names: {en: gas mask, nl: gasmasker, de: Gasmaske, fr: masque à gaz}
    broader: mask
    prompts: [gas mask]
  jewellery:
    names: {en: jewellery, nl: sieraad, de: Schmuck, fr: bijou}
    synonyms: {en: [jewelry]}
    prompts: [jewellery]
  necklace:
    names: {en: necklace, nl: halsketting, de: Halskette, fr: collier}
    uri: http://vocab.getty.edu/aat/300046001
    broader: jewellery
    prompts: [necklace]
  medal:
    names: {en: medal, nl: medaille, de: Medaille, fr: médaille}
    uri: http://vocab.getty.edu/aat/300046025
    prompts: [a medal, military decorations]
  hand-fan:
    names: {en: hand fan, nl: waaier, de: Fächer, fr: éventail}
    prompts: [a folding hand fan]
  umbrella:
    names: {en: umbrella, nl: paraplu, de: Schirm, fr: parapluie}
    synonyms: {en: [parasol]}
    uri: http://www.wikidata.org/entity/Q41607
    prompts: [an umbrella, a parasol]
  walking-stick:
    names: {en: walking stick, nl: wandelstok, de: Spazierstock, fr: canne}
    prompts: [a person with a walking stick or staff]
  tobacco-pipe:
    names: {en: tobacco pipe, nl: tabakspijp, de: Tabakspfeife, fr: pipe}
    prompts: [a tobacco pipe]
  cigarette:
    names: {en: cigarette, nl: sigaret, de: Zigarette, fr: cigarette}
    prompts: [a cigarette, a cigar]
  handbag:
    names: {en: handbag, nl: handtas, de: Handtasche, fr: sac à main}
    uri: http://www.wikidata.org/entity/Q467505
    prompts: [handbag]
  furniture:
    names: {en: furniture, nl: meubilair, de: Möbel, fr: mobilier}
    uri: http://vocab.getty.edu/aat/300037680
    prompts: [furniture]
  chair:
    names: {en: chair, nl: stoel, de: Stuhl, fr: chaise}
    uri: http://vocab.getty.edu/aat/300037772
    broader: furniture
    prompts: [a chair, chairs]
  armchair:
    names: {en: armchair, nl: leunstoel, de: Sessel, fr: fauteuil}
    uri: http://vocab.getty.edu/aat/300037776
    broader: chair
    prompts: [armchair]
  throne:
    names: {en: throne, nl: troon, de: Thron, fr: trône}
    broader: chair
    prompts: [throne]
  sofa:
    names: {en: sofa, nl: sofa, de: Sofa, fr: canapé}
    uri: http://vocab.getty.edu/aat/300038634
    broader: furniture
    prompts: [sofa]
  bench:
    names: {en: bench, nl: zitbank, de: Sitzbank, fr: banc}
    uri: http://vocab.getty.edu/aat/300038494
    broader: furniture
    prompts: [bench]
  table:
    names: {en: table, nl: tafel, de: Tisch, fr: table}
    uri: http://vocab.getty.edu/aat/300039548
    broader: furniture
    prompts: ["a table, furniture"]
  desk:
    names: {en: desk, nl: bureau, de: Schreibtisch, fr: bureau (meuble)}
    uri: http://vocab.getty.edu/aat/300039338
    broader: furniture
    prompts: [desk]
  bed:
    names: {en: bed, nl: bed, de: Bett, fr: lit}
    uri: http://www.wikidata.org/entity/Q42177
    broader: furniture
    prompts: [bed]
  cradle:
    names: {en: cradle, nl: wieg, de: Wiege, fr: berceau}
    broader: furniture
    prompts: [cradle]
  cabinet:
    names: {en: cabinet, nl: kast, de: Schrank, fr: armoire}
    broader: furniture
    prompts: [a cabinet, a cupboard]
  shelf:
    names: {en: shelf, nl: schap, de: Regal, fr: étagère}
    broader: furniture
    prompts: [shelves]
  bookcase:
    names: {en: bookcase, nl: boekenkast, de: Bücherregal, fr: bibliothèque (meuble)}
    broader: shelf
    prompts: [bookcase]
  counter:
    names: {en: counter, nl: toonbank, de: Ladentisch, fr: comptoir}
    broader: furniture
    prompts: [a shop counter]
  curtain:
    names: {en: curtain, nl: gordijn, de: Vorhang, fr: rideau}
    uri: http://vocab.getty.edu/aat/300037564
    prompts: [curtains, drapery]
  carpet:
    names: {en: carpet, nl: tapijt, de: Teppich, fr: tapis}
    uri: http://vocab.getty.edu/aat/300185756
    prompts: [carpet]
  mirror:
    names: {en: mirror, nl: spiegel, de: Spiegel, fr: miroir}
    uri: http://vocab.getty.edu/aat/300037682
    prompts: [mirror]
  lamp:
    names: {en: lamp, nl: lamp, de: Lampe, fr: lampe}
    uri: http://vocab.getty.edu/aat/300037592
    prompts: [lamp]
  chandelier:
    names: {en: chandelier, nl: kroonluchter, de: Kronleuchter, fr: lustre}
    broader: lamp
    prompts: [chandelier]
  lantern:
    names: {en: lantern, nl: lantaarn, de: Laterne, fr: lanterne}
    broader: lamp
    prompts: [lantern]
  candle:
    names: {en: candle, nl: kaars, de: Kerze, fr: bougie}
    prompts: [candle]
  torch:
    names: {en: torch, nl: fakkel, de: Fackel, fr: torche}
    prompts: [a flaming torch]
  stove:
    names: {en: stove, nl: kachel, de: Ofen, fr: poêle}
    prompts: [stove]
  bathtub:
    names: {en: bathtub, nl: badkuip, de: Badewanne, fr: baignoire}
    prompts: [bathtub]
  tablecloth:
    names: {en: tablecloth, nl: tafelkleed, de: Tischdecke, fr: nappe}
    prompts: [tablecloth]
  quilt:
    names: {en: quilt, nl: quilt, de: Quilt, fr: courtepointe}
    uri: http://vocab.getty.edu/aat/300197990
    prompts: [quilt]
  tapestry:
    names: {en: tapestry, nl: wandtapijt, de: Wandteppich, fr: tapisserie}
    prompts: [tapestry]
  container:
    names: {en: container, nl: houder, de: Behälter, fr: contenant}
    uri: http://vocab.getty.edu/aat/300197197
    prompts: [container]
  basket:
    names: {en: basket, nl: mand, de: Korb, fr: panier}
    uri: http://vocab.getty.edu/aat/300194498
    broader: container
    prompts: [basket]
  barrel:
    names: {en: barrel, nl: vat, de: Fass, fr: tonneau}
    broader: container
    prompts: [barrels]
  crate:
    names: {en: crate, nl: krat, de: Kiste, fr: caisse}
    broader: container
    prompts: [wooden crates and boxes]
  sack:
    names: {en: sack, nl: zak, de: Sack, fr: sac}
    broader: container
    prompts: [sacks]
  bucket:
    names: {en: bucket, nl: emmer, de: Eimer, fr: seau}
    broader: container
    prompts: [bucket]
  bottle:
    names: {en: bottle, nl: fles, de: Flasche, fr: bouteille}
    uri: http://vocab.getty.edu/aat/300045627
    broader: container
    prompts: [bottles]
  jar:
    names: {en: jar, nl: pot, de: Vorratsgefäß, fr: bocal}
    uri: http://vocab.getty.edu/aat/300195347
    broader: container
    prompts: [jars]
  tin-can:
    names: {en: tin can, nl: conservenblik, de: Konservendose, fr: boîte de conserve}
    broader: container
    prompts: [tin cans]
  jug:
    names: {en: jug, nl: kan, de: Krug, fr: cruche}
    synonyms: {en: [pitcher]}
    uri: http://vocab.getty.edu/aat/300045685
    broader: container
    prompts: [a jug, a pitcher]
  vase:
    names: {en: vase, nl: vaas, de: Vase, fr: vase}
    uri: http://vocab.getty.edu/aat/300132254
    broader: container
    prompts: [vase]
  cooking-pot:
    names: {en: cooking pot, nl: kookpot, de: Kochtopf, fr: marmite}
    broader: container
    prompts: [pots and pans]
  luggage:
    names: {en: luggage, nl: bagage, de: Gepäck, fr: bagage}
    synonyms: {en: [suitcase]}
    broader: container
    prompts: [suitcases, luggage]
  chest:
    names: {en: chest, nl: kist, de: Truhe, fr: coffre}
    uri: http://vocab.getty.edu/aat/300038992
    broader: container
    prompts: [a wooden chest, a trunk]
  cage:
    names: {en: cage, nl: kooi, de: Käfig, fr: cage}
    broader: container
    prompts: [cage]
  tableware:
    names: {en: tableware, nl: tafelgerei, de: Geschirr, fr: vaisselle}
    uri: http://vocab.getty.edu/aat/300043196
    prompts: [tableware]
  plate:
    names: {en: plate, nl: bord (servies), de: Teller, fr: assiette}
    uri: http://vocab.getty.edu/aat/300042991
    broader: tableware
    prompts: [plates and dishes]
  bowl:
    names: {en: bowl, nl: kom, de: Schüssel, fr: bol}
    uri: http://vocab.getty.edu/aat/300203596
    broader: tableware
    prompts: [bowl]
  cup:
    names: {en: cup, nl: kopje, de: Tasse, fr: tasse}
    uri: http://vocab.getty.edu/aat/300043202
    broader: tableware
    prompts: [cup]
  drinking-glass:
    names: {en: drinking glass, nl: drinkglas, de: Trinkglas, fr: verre à boire}
    uri: http://vocab.getty.edu/aat/300043230
    broader: tableware
    prompts: [a drinking glass, a goblet]
  teapot:
    names: {en: teapot, nl: theepot, de: Teekanne, fr: théière}
    uri: http://vocab.getty.edu/aat/300043022
    broader: tableware
    prompts: [teapot]
  cutlery:
    names: {en: cutlery, nl: bestek, de: Besteck, fr: couverts}
    broader: tableware
    prompts: [cutlery]
  pottery:
    names: {en: pottery, nl: aardewerk, de: Keramik, fr: poterie}
    uri: http://vocab.getty.edu/aat/300010666
    prompts: [pottery, ceramics]
  food:
    names: {en: food, nl: voedsel, de: Lebensmittel, fr: nourriture}
    uri: http://www.wikidata.org/entity/Q2095
    prompts: [food]
  fruit:
    names: {en: fruit, nl: fruit, de: Obst, fr: fruit}
    broader: food
    prompts: [fruit]
  apple:
    names: {en: apple, nl: appel, de: Apfel, fr: pomme}
    uri: http://www.wikidata.org/entity/Q89
    broader: fruit
    prompts: [apples]
  pear:
    names: {en: pear, nl: peer, de: Birne, fr: poire}
    broader: fruit
    prompts: [pears]
  peach:
    names: {en: peach, nl: perzik, de: Pfirsich, fr: pêche (fruit)}
    broader: fruit
    prompts: [peaches]
  grape:
    names: {en: grape, nl: druif, de: Weintraube, fr: raisin}
    broader: fruit
    prompts: [grapes]
  citrus-fruit:
    names: {en: citrus fruit, nl: citrusvrucht, de: Zitrusfrucht, fr: agrume}
    broader: fruit
    prompts: [oranges and lemons]
  banana:
    names: {en: banana, nl: banaan, de: Banane, fr: banane}
    uri: http://www.wikidata.org/entity/Q503
    broader: fruit
    prompts: [bananas]
  melon:
    names: {en: melon, nl: meloen, de: Melone, fr: melon}
    broader: fruit
    prompts: [melons]
  berry:
    names: {en: berry, nl: bes, de: Beere, fr: baie}
    broader: fruit
    prompts: [strawberries, berries]
  pineapple:
    names: {en: pineapple, nl: ananas, de: Ananas, fr: ananas}
    broader: fruit
    prompts: [pineapple]
  vegetable:
    names: {en: vegetable, nl: groente, de: Gemüse, fr: légume}
    broader: food
    prompts: [vegetables]
  potato:
    names: {en: potato, nl: aardappel, de: Kartoffel, fr: pomme de terre}
    broader: vegetable
    prompts: [potatoes]
  cabbage:
    names: {en: cabbage, nl: kool, de: Kohl, fr: chou}
    broader: vegetable
    prompts: [cabbages]
  pumpkin:
    names: {en: pumpkin, nl: pompoen, de: Kürbis, fr: citrouille}
    broader: vegetable
    prompts: [pumpkins]
  tomato:
    names: {en: tomato, nl: tomaat, de: Tomate, fr: tomate}
    broader: vegetable
    prompts: [tomatoes]
  onion:
    names: {en: onion, nl: ui, de: Zwiebel, fr: oignon}
    broader: vegetable
    prompts: [onions]
  bread:
    names: {en: bread, nl: brood, de: Brot, fr: pain}
    uri: http://www.wikidata.org/entity/Q7802
    broader: food
    prompts: [bread]
  cake:
    names: {en: cake, nl: taart, de: Kuchen, fr: gâteau}
    uri: http://www.wikidata.org/entity/Q13276
    broader: food
    prompts: [cake]
  cheese:
    names: {en: cheese, nl: kaas, de: Käse, fr: fromage}
    broader: food
    prompts: [cheese]
  meat:
    names: {en: meat, nl: vlees, de: Fleisch, fr: viande}
    broader: food
    prompts: [meat]
  egg:
    names: {en: egg, nl: ei, de: Ei, fr: œuf}
    broader: food
    prompts: [eggs]
  oyster:
    names: {en: oyster, nl: oester, de: Auster, fr: huître}
    broader: food
    prompts: [oysters]
  drink:
    names: {en: drink, nl: drank, de: Getränk, fr: boisson}
    prompts: [a drink, beverages]
  wine:
    names: {en: wine, nl: wijn, de: Wein, fr: vin}
    uri: http://www.wikidata.org/entity/Q282
    broader: drink
    prompts: [wine]
  beer:
    names: {en: beer, nl: bier, de: Bier, fr: bière}
    uri: http://www.wikidata.org/entity/Q44
    broader: drink
    prompts: [beer]
  coffee:
    names: {en: coffee, nl: koffie, de: Kaffee, fr: café}
    uri: http://www.wikidata.org/entity/Q8486
    broader: drink
    prompts: [a cup of coffee or tea]
  hay:
    names: {en: hay, nl: hooi, de: Heu, fr: foin}
    prompts: [hay, straw]
  haystack:
    names: {en: haystack, nl: hooiberg, de: Heuhaufen, fr: meule de foin}
    broader: hay
    prompts: [haystack]
  timber:
    names: {en: timber, nl: timmerhout, de: Bauholz, fr: bois d'œuvre}
    synonyms: {en: [lumber]}
    prompts: [timber, stacks of lumber]
  log:
    names: {en: log, nl: boomstam, de: Rundholz, fr: grume}
    broader: timber
    prompts: [logs]
  coal:
    names: {en: coal, nl: steenkool, de: Kohle, fr: charbon}
    prompts: [a heap of coal]
  rubble:
    names: {en: rubble, nl: puin, de: Trümmer, fr: décombres}
    prompts: [rubble and debris]
  scrap:
    names: {en: scrap, nl: schroot, de: Schrott, fr: ferraille}
    prompts: [a scrap heap, junk]
  musical-instrument:
    names: {en: musical instrument, nl: muziekinstrument, de: Musikinstrument, fr: instrument de musique}
    prompts: [musical instrument]
  piano:
    names: {en: piano, nl: piano, de: Klavier, fr: piano}
    uri: http://www.wikidata.org/entity/Q5994
    broader: musical-instrument
    prompts: [piano]
  organ:
    names: {en: organ, nl: orgel, de: Orgel, fr: orgue}
    uri: http://www.wikidata.org/entity/Q281460
    broader: musical-instrument
    prompts: [a pipe organ]
  accordion:
    names: {en: accordion, nl: accordeon, de: Akkordeon, fr: accordéon}
    broader: musical-instrument
    prompts: [accordion]
  string-instrument:
    names: {en: string instrument, nl: snaarinstrument, de: Saiteninstrument, fr: instrument à cordes}
    broader: musical-instrument
    prompts: [string instrument]
  violin:
    names: {en: violin, nl: viool, de: Geige, fr: violon}
    uri: http://www.wikidata.org/entity/Q8355
    broader: string-instrument
    prompts: [violin]
  cello:
    names: {en: cello, nl: cello, de: Cello, fr: violoncelle}
    broader: string-instrument
    prompts: [cello]
  guitar:
    names: {en: guitar, nl: gitaar, de: Gitarre, fr: guitare}
    broader: string-instrument
    prompts: [guitar]
  lute:
    names: {en: lute, nl: luit, de: Laute, fr: luth}
    broader: string-instrument
    prompts: [a lute, a mandolin]
  banjo:
    names: {en: banjo, nl: banjo, de: Banjo, fr: banjo}
    broader: string-instrument
    prompts: [banjo]
  harp:
    names: {en: harp, nl: harp, de: Harfe, fr: harpe}
    broader: string-instrument
    prompts: [a harp, a lyre]
  wind-instrument:
    names: {en: wind instrument, nl: blaasinstrument, de: Blasinstrument, fr: instrument à vent}
    broader: musical-instrument
    prompts: [wind instrument]
  flute:
    names: {en: flute, nl: fluit, de: Flöte, fr: flûte}
    broader: wind-instrument
    prompts: [flute]
  trumpet:
    names: {en: trumpet, nl: trompet, de: Trompete, fr: trompette}
    broader: wind-instrument
    prompts: [a trumpet, a bugle]
  tuba:
    names: {en: tuba, nl: tuba, de: Tuba, fr: tuba}
    broader: wind-instrument
    prompts: [tuba]
  saxophone:
    names: {en: saxophone, nl: saxofoon, de: Saxofon, fr: saxophone}
    broader: wind-instrument
    prompts: [saxophone]
  bagpipes:
    names: {en: bagpipes, nl: doedelzak, de: Dudelsack, fr: cornemuse}
    broader: wind-instrument
    prompts: [bagpipes]
  drum:
    names: {en: drum, nl: trommel, de: Trommel, fr: tambour}
    broader: musical-instrument
    prompts: [drum]
  bell:
    names: {en: bell, nl: luidklok, de: Glocke, fr: cloche}
    prompts: [a large bell]
  book:
    names: {en: book, nl: boek, de: Buch, fr: livre}
    uri: http://vocab.getty.edu/aat/300028051
    prompts: [a book, books]
  newspaper:
    names: {en: newspaper, nl: krant, de: Zeitung, fr: journal}
    prompts: [a person holding a newspaper]
  letter:
    names: {en: letter, nl: brief, de: Brief, fr: lettre}
    prompts: [a person holding a letter]
  quill:
    names: {en: quill, nl: ganzenveer, de: Schreibfeder, fr: plume à écrire}
    prompts: [a quill pen and inkwell]
  blackboard:
    names: {en: blackboard, nl: schoolbord, de: Wandtafel, fr: tableau noir}
    prompts: [blackboard]
  easel:
    names: {en: easel, nl: schildersezel, de: Staffelei, fr: chevalet}
    prompts: [a painter's easel and palette]
  framed-picture:
    names: {en: framed picture, nl: ingelijste afbeelding, de: gerahmtes Bild, fr: image encadrée}
    prompts: [framed pictures hanging on a wall]
  sculpture:
    names: {en: sculpture, nl: beeldhouwwerk, de: Skulptur, fr: sculpture}
    uri: http://vocab.getty.edu/aat/300047090
    prompts: [a sculpture]
  statue:
    names: {en: statue, nl: standbeeld, de: Statue, fr: statue}
    uri: http://www.wikidata.org/entity/Q179700
    broader: sculpture
    prompts: [statue]
  equestrian-statue:
    names: {en: equestrian statue, nl: ruiterstandbeeld, de: Reiterstandbild, fr: statue équestre}
    broader: statue
    prompts: [equestrian statue]
  bust:
    names: {en: bust, nl: borstbeeld, de: Büste, fr: buste}
    uri: http://www.wikidata.org/entity/Q17489160
    broader: sculpture
    prompts: [a sculpted bust]
  relief:
    names: {en: relief, nl: reliëf, de: Relief, fr: relief}
    broader: sculpture
    prompts: [a carved stone relief]
  mural:
    names: {en: mural, nl: muurschildering, de: Wandmalerei, fr: peinture murale}
    uri: http://vocab.getty.edu/aat/300033644
    prompts: [mural]
  mosaic:
    names: {en: mosaic, nl: mozaïek, de: Mosaik, fr: mosaïque}
    prompts: [mosaic]
  scale-model:
    names: {en: scale model, nl: schaalmodel, de: Maßstabsmodell, fr: maquette}
    prompts: [scale model]
  toy:
    names: {en: toy, nl: speelgoed, de: Spielzeug, fr: jouet}
    uri: http://vocab.getty.edu/aat/300211037
    prompts: [toys]
  doll:
    names: {en: doll, nl: pop, de: Puppe, fr: poupée}
    broader: toy
    prompts: [doll]
  teddy-bear:
    names: {en: teddy bear, nl: teddybeer, de: Teddybär, fr: ours en peluche}
    uri: http://www.wikidata.org/entity/Q213477
    broader: toy
    prompts: [teddy bear]
  kite:
    names: {en: kite, nl: vlieger, de: Drachen (Spielzeug), fr: cerf-volant}
    uri: http://www.wikidata.org/entity/Q42861
    broader: toy
    prompts: [kite]
  puppet:
    names: {en: puppet, nl: theaterpop, de: Theaterpuppe, fr: marionnette}
    broader: toy
    prompts: [puppet]
  ball:
    names: {en: ball, nl: bal, de: Ball, fr: ballon}
    prompts: [a ball]
  swing:
    names: {en: swing, nl: schommel, de: Schaukel, fr: balançoire}
    prompts: [a swing]
  playing-cards:
    names: {en: playing cards, nl: speelkaarten, de: Spielkarten, fr: cartes à jouer}
    prompts: [playing cards]
  chess-set:
    names: {en: chess set, nl: schaakspel, de: Schachspiel, fr: jeu d'échecs}
    prompts: [a chess board with pieces]
  trophy:
    names: {en: trophy, nl: trofee, de: Trophäe, fr: trophée}
    prompts: [trophy]
  money:
    names: {en: money, nl: geld, de: Geld, fr: monnaie}
    uri: http://www.wikidata.org/entity/Q1368
    prompts: [money]
  coin:
    names: {en: coin, nl: munt, de: Münze, fr: pièce de monnaie}
    broader: money
    prompts: [coins]
  banknote:
    names: {en: banknote, nl: bankbiljet, de: Banknote, fr: billet de banque}
    broader: money
    prompts: [banknote]
  key:
    names: {en: key, nl: sleutel, de: Schlüssel, fr: clé}
    prompts: [a key]
  flag:
    names: {en: flag, nl: vlag, de: Flagge, fr: drapeau}
    prompts: [a flag, flags]
  banner:
    names: {en: banner, nl: spandoek, de: Transparent, fr: banderole}
    uri: http://vocab.getty.edu/aat/300195679
    prompts: [banners with slogans]
  bunting:
    names: {en: bunting, nl: vlaggenlijn, de: Wimpelkette, fr: guirlande de fanions}
    prompts: [buildings decorated with bunting]
  wreath:
    names: {en: wreath, nl: krans, de: Kranz, fr: couronne végétale}
    prompts: [wreath]
  christmas-tree:
    names: {en: Christmas tree, nl: kerstboom, de: Weihnachtsbaum, fr: sapin de Noël}
    prompts: [christmas tree]
  sign:
    names: {en: sign, nl: bord, de: Schild, fr: panneau}
    prompts: [a sign with lettering]
  shop-sign:
    names: {en: shop sign, nl: uithangbord, de: Ladenschild, fr: enseigne}
    broader: sign
    prompts: [shop signs]
  billboard:
    names: {en: billboard, nl: reclamebord, de: Werbetafel, fr: panneau publicitaire}
    broader: sign
    prompts: [advertising billboards]
  road-sign:
    names: {en: road sign, nl: verkeersbord, de: Verkehrsschild, fr: panneau de signalisation}
    broader: sign
    prompts: [road sign]
  neon-sign:
    names: {en: neon sign, nl: neonreclame, de: Leuchtreklame, fr: enseigne au néon}
    broader: sign
    prompts: [neon sign]
  cross:
    names: {en: cross, nl: kruis, de: Kreuz, fr: croix}
    uri: http://www.wikidata.org/entity/Q392371
    prompts: [a Christian cross]
  crucifix:
    names: {en: crucifix, nl: crucifix, de: Kruzifix, fr: crucifix}
    broader: cross
    prompts: [crucifix]
  altar:
    names: {en: altar, nl: altaar, de: Altar, fr: autel}
    prompts: [altar]
  halo:
    names: {en: halo, nl: aureool, de: Heiligenschein, fr: auréole}
    prompts: [a figure with a halo]
  coffin:
    names: {en: coffin, nl: doodskist, de: Sarg, fr: cercueil}
    sensitive: true
    prompts: [coffin]
  skull:
    names: {en: skull, nl: schedel, de: Schädel, fr: crâne}
    prompts: [skull]
  skeleton:
    names: {en: skeleton, nl: skelet, de: Skelett, fr: squelette}
    prompts: [skeleton]
  hand:
    names: {en: hand, nl: hand, de: Hand, fr: main}
    prompts: [a close-up of hands]
  mythical-creature:
    names: {en: mythical creature, nl: fabelwezen, de: Fabelwesen, fr: créature mythique}
    prompts: [mythical creature]
  angel:
    names: {en: angel, nl: engel, de: Engel, fr: ange}
    uri: http://vocab.getty.edu/aat/300379004
    broader: mythical-creature
    prompts: [an angel with wings]
  cupid:
    names: {en: cupid, nl: cupido, de: Amorette, fr: cupidon}
    broader: mythical-creature
    prompts: [a winged cupid, putti]
  devil:
    names: {en: devil, nl: duivel, de: Teufel, fr: diable}
    broader: mythical-creature
    prompts: [a devil with horns, a demon]
  dragon:
    names: {en: dragon, nl: draak, de: Drache, fr: dragon}
    broader: mythical-creature
    prompts: [dragon]
  unicorn:
    names: {en: unicorn, nl: eenhoorn, de: Einhorn, fr: licorne}
    broader: mythical-creature
    prompts: [unicorn]
  sphinx:
    names: {en: sphinx, nl: sfinx, de: Sphinx, fr: sphinx}
    broader: mythical-creature
    prompts: [sphinx]
  centaur:
    names: {en: centaur, nl: centaur, de: Kentaur, fr: centaure}
    broader: mythical-creature
    prompts: [centaur]
  griffin:
    names: {en: griffin, nl: griffioen, de: Greif, fr: griffon}
    broader: mythical-creature
    prompts: [griffin]
  sea-monster:
    names: {en: sea monster, nl: zeemonster, de: Seeungeheuer, fr: monstre marin}
    broader: mythical-creature
    prompts: [sea monster]
  work:
    names: {en: work, nl: arbeid, de: Arbeit, fr: travail}
    prompts: [people at work]
  farming:
    names: {en: farming, nl: landbouw, de: Landwirtschaft, fr: agriculture}
    uri: http://www.wikidata.org/entity/Q11451
    broader: work
    prompts: [farming, agricultural work]
  ploughing:
    names: {en: ploughing, nl: ploegen, de: Pflügen, fr: labour}
    synonyms: {en: [plowing]}
    broader: farming
    prompts: [ploughing a field]
  sowing:
    names: {en: sowing, nl: zaaien, de: Aussaat, fr: semailles}
    broader: farming
    prompts: [sowing and planting]
  harvesting:
    names: {en: harvesting, nl: oogsten, de: Ernte, fr: récolte}
    broader: farming
    prompts: [harvesting crops]
  haymaking:
    names: {en: haymaking, nl: hooien, de: Heuernte, fr: fenaison}
    broader: farming
    prompts: [haymaking]
  threshing:
    names: {en: threshing, nl: dorsen, de: Dreschen, fr: battage}
    broader: farming
    prompts: [threshing]
  fruit-picking:
    names: {en: fruit picking, nl: fruitpluk, de: Obsternte, fr: cueillette des fruits}
    broader: farming
    prompts: [fruit picking]
  milking:
    names: {en: milking, nl: melken, de: Melken, fr: traite (élevage)}
    broader: farming
    prompts: [milking a cow]
  sheep-shearing:
    names: {en: sheep shearing, nl: schapen scheren, de: Schafschur, fr: tonte des moutons}
    broader: farming
    prompts: [sheep shearing]
  herding:
    names: {en: herding, nl: vee hoeden, de: Viehhüten, fr: garde de troupeau}
    broader: farming
    prompts: [herding cattle or sheep]
  gardening:
    names: {en: gardening, nl: tuinieren, de: Gartenarbeit, fr: jardinage}
    uri: http://www.wikidata.org/entity/Q124946
    broader: work
    prompts: [gardening]
  logging:
    names: {en: logging, nl: houtkap, de: Holzfällerei, fr: exploitation forestière}
    broader: work
    prompts: [logging, felling trees]
  mining:
    names: {en: mining, nl: mijnbouw, de: Bergbau, fr: exploitation minière}
    uri: http://www.wikidata.org/entity/Q44497
    broader: work
    prompts: [mining underground]
  construction-work:
    names: {en: construction work, nl: bouwwerkzaamheden, de: Bauarbeiten, fr: travaux de construction}
    broader: work
    prompts: [building work, construction work]
  roadworks:
    names: {en: roadworks, nl: wegwerkzaamheden, de: Straßenbauarbeiten, fr: travaux routiers}
    broader: construction-work
    prompts: [roadworks]
  bricklaying:
    names: {en: bricklaying, nl: metselen, de: Maurerarbeit, fr: maçonnerie}
    broader: construction-work
    prompts: [bricklaying]
  manufacturing:
    names: {en: manufacturing, nl: fabricage, de: Fertigung, fr: fabrication industrielle}
    broader: work
    prompts: [manufacturing in a factory]
  assembly-line:
    names: {en: assembly line, nl: lopende band, de: Fließband, fr: chaîne de montage}
    broader: manufacturing
    prompts: [assembly line]
  welding:
    names: {en: welding, nl: lassen, de: Schweißen, fr: soudage}
    broader: manufacturing
    prompts: [welding]
  riveting:
    names: {en: riveting, nl: klinken, de: Nieten, fr: rivetage}
    broader: manufacturing
    prompts: [riveting an aircraft]
  metal-casting:
    names: {en: metal casting, nl: metaalgieten, de: Metallguss, fr: coulée de métal}
    broader: manufacturing
    prompts: [pouring molten metal]
  glassblowing:
    names: {en: glassblowing, nl: glasblazen, de: Glasblasen, fr: soufflage du verre}
    broader: manufacturing
    prompts: [glassblowing]
  forging:
    names: {en: forging, nl: smeden, de: Schmieden, fr: forgeage}
    broader: work
    prompts: [forging iron]
  woodworking:
    names: {en: woodworking, nl: houtbewerking, de: Holzbearbeitung, fr: travail du bois}
    broader: work
    prompts: [woodworking]
  textile-work:
    names: {en: textile work, nl: textielbewerking, de: Textilarbeit, fr: travail du textile}
    broader: work
    prompts: [textile work]
  sewing:
    names: {en: sewing, nl: naaien, de: Nähen, fr: couture}
    broader: textile-work
    prompts: [a person sewing]
  weaving:
    names: {en: weaving, nl: weven, de: Weben, fr: tissage}
    broader: textile-work
    prompts: [weaving]
  spinning:
    names: {en: spinning, nl: garen spinnen, de: Spinnen (Textil), fr: filage}
    broader: textile-work
    prompts: [spinning yarn]
  knitting:
    names: {en: knitting, nl: breien, de: Stricken, fr: tricot}
    broader: textile-work
    prompts: [knitting]
  loading:
    names: {en: loading, nl: laden en lossen, de: Verladen, fr: chargement}
    broader: work
    prompts: [loading and unloading cargo]
  packing:
    names: {en: packing, nl: inpakken, de: Verpacken, fr: emballage}
    broader: work
    prompts: [workers sorting and packing goods]
  office-work:
    names: {en: office work, nl: kantoorwerk, de: Büroarbeit, fr: travail de bureau}
    broader: work
    prompts: [office work]
  laundry:
    names: {en: laundry, nl: was, de: Wäsche, fr: lessive}
    broader: work
    prompts: [washing clothes]
  cleaning:
    names: {en: cleaning, nl: schoonmaken, de: Putzen, fr: nettoyage}
    broader: work
    prompts: [sweeping and scrubbing]
  cooking:
    names: {en: cooking, nl: koken, de: Kochen, fr: préparation des repas}
    uri: http://www.wikidata.org/entity/Q38695
    broader: work
    prompts: [cooking]
  baking:
    names: {en: baking, nl: bakken, de: Backen, fr: cuisson au four}
    uri: http://www.wikidata.org/entity/Q720398
    broader: work
    prompts: [baking]
  fishing:
    names: {en: fishing, nl: visserij, de: Fischerei, fr: pêche}
    uri: http://www.wikidata.org/entity/Q14373
    prompts: [fishing]
  hunting:
    names: {en: hunting, nl: jacht, de: Jagd, fr: chasse}
    uri: http://www.wikidata.org/entity/Q36963
    prompts: [hunting]
  washing-line:
    names: {en: washing line, nl: waslijn, de: Wäscheleine, fr: corde à linge}
    prompts: [laundry on a washing line]
  shopping:
    names: {en: shopping, nl: winkelen, de: Einkaufen, fr: achats}
    uri: http://www.wikidata.org/entity/Q830036
    prompts: [shopping]
  reading:
    names: {en: reading, nl: lezen, de: Lesen, fr: lecture}
    prompts: [a person reading]
  writing:
    names: {en: writing, nl: schrijven, de: Schreiben, fr: écriture}
    prompts: [a person writing]
  painting-and-drawing:
    names: {en: painting and drawing, nl: schilderen en tekenen, de: Malen und Zeichnen, fr: peinture et dessin}
    prompts: [an artist painting]
  teaching:
    names: {en: teaching, nl: lesgeven, de: Unterricht, fr: enseignement}
    prompts: [a teacher giving a lesson]
  medical-care:
    names: {en: medical care, nl: medische zorg, de: medizinische Versorgung, fr: soins médicaux}
    sensitive: true
    prompts: [a doctor treating a patient]
  surgery:
    names: {en: surgery, nl: operatie, de: Operation, fr: opération chirurgicale}
    uri: http://www.wikidata.org/entity/Q40821
    broader: medical-care
    sensitive: true
    prompts: [a surgical operation]
  stretcher:
    names: {en: stretcher, nl: brancard, de: Krankentrage, fr: brancard}
    sensitive: true
    prompts: [a person carried on a stretcher]
  eating:
    names: {en: eating, nl: eten, de: Essen, fr: repas}
    prompts: [people eating a meal]
  picnic:
    names: {en: picnic, nl: picknick, de: Picknick, fr: pique-nique}
    broader: eating
    prompts: [picnic]
  banquet:
    names: {en: banquet, nl: banket, de: Bankett, fr: banquet}
    broader: eating
    prompts: [banquet]
  drinking:
    names: {en: drinking, nl: drinken, de: Trinken, fr: consommation de boissons}
    prompts: [people drinking]
  smoking:
    names: {en: smoking, nl: roken, de: Rauchen, fr: consommation de tabac}
    prompts: [a person smoking]
  sleeping:
    names: {en: sleeping, nl: slapen, de: Schlafen, fr: sommeil}
    prompts: [a person sleeping]
  bathing:
    names: {en: bathing, nl: baden, de: Baden, fr: baignade}
    prompts: [people bathing in the water]
  walking:
    names: {en: walking, nl: wandelen, de: Gehen, fr: marche}
    prompts: [people walking, pedestrians]
  conversation:
    names: {en: conversation, nl: gesprek, de: Gespräch, fr: conversation}
    prompts: [people talking to each other]
  embrace:
    names: {en: embrace, nl: omhelzing, de: Umarmung, fr: étreinte}
    prompts: [two people embracing]
  handshake:
    names: {en: handshake, nl: handdruk, de: Händedruck, fr: poignée de main}
    prompts: [handshake]
  saluting:
    names: {en: saluting, nl: salueren, de: Salutieren, fr: salut militaire}
    prompts: [a person saluting]
  praying:
    names: {en: praying, nl: bidden, de: Beten, fr: prière}
    sensitive: true
    prompts: [a person kneeling in prayer]
  singing:
    names: {en: singing, nl: zingen, de: Singen, fr: chant}
    uri: http://www.wikidata.org/entity/Q27939
    prompts: [singing]
  music-making:
    names: {en: music-making, nl: musiceren, de: Musizieren, fr: pratique musicale}
    prompts: [playing music]
  concert:
    names: {en: concert, nl: concert, de: Konzert, fr: concert}
    broader: music-making
    prompts: [concert]
  dancing:
    names: {en: dancing, nl: dans, de: Tanz, fr: danse}
    uri: http://www.wikidata.org/entity/Q11639
    prompts: [people dancing]
  ballet:
    names: {en: ballet, nl: ballet, de: Ballett, fr: ballet}
    uri: http://www.wikidata.org/entity/Q41425
    broader: dancing
    prompts: [ballet]
  folk-dance:
    names: {en: folk dance, nl: volksdans, de: Volkstanz, fr: danse folklorique}
    broader: dancing
    prompts: [folk dance]
  theatre-performance:
    names: {en: theatre performance, nl: toneelvoorstelling, de: Theateraufführung, fr: représentation théâtrale}
    prompts: [actors performing on a stage]
  circus:
    names: {en: circus, nl: circus, de: Zirkus, fr: cirque}
    prompts: [circus]
  playing-games:
    names: {en: playing games, nl: spellen spelen, de: Spielen, fr: jeu de société}
    prompts: [people playing a game at a table]
  card-game:
    names: {en: card game, nl: kaartspel, de: Kartenspiel, fr: partie de cartes}
    uri: http://www.wikidata.org/entity/Q142714
    broader: playing-games
    prompts: [people playing cards]
  billiards:
    names: {en: billiards, nl: biljart, de: Billard, fr: billard}
    uri: http://www.wikidata.org/entity/Q3341285
    broader: playing-games
    prompts: [billiards]
  camping:
    names: {en: camping, nl: kamperen, de: Camping, fr: camping}
    uri: http://www.wikidata.org/entity/Q455550
    prompts: [camping]
  hiking:
    names: {en: hiking, nl: wandeltocht, de: Wandern, fr: randonnée}
    prompts: [hiking]
  sport:
    names: {en: sport, nl: sport, de: Sport, fr: sport}
    uri: http://www.wikidata.org/entity/Q349
    prompts: [a sport, a sports event]
  baseball:
    names: {en: baseball, nl: honkbal, de: Baseball, fr: baseball}
    uri: http://www.wikidata.org/entity/Q5369
    broader: sport
    prompts: [baseball]
  basketball:
    names: {en: basketball, nl: basketbal, de: Basketball, fr: basket-ball}
    uri: http://www.wikidata.org/entity/Q5372
    broader: sport
    prompts: [basketball]
  football:
    names: {en: football, nl: voetbal, de: Fußball, fr: football}
    synonyms: {en: [soccer]}
    uri: http://www.wikidata.org/entity/Q2736
    broader: sport
    prompts: [a soccer match]
  american-football:
    names: {en: American football, nl: American football, de: American Football, fr: football américain}
    uri: http://www.wikidata.org/entity/Q41323
    broader: sport
    prompts: [american football]
  rugby:
    names: {en: rugby, nl: rugby, de: Rugby, fr: rugby}
    uri: http://www.wikidata.org/entity/Q5378
    broader: sport
    prompts: [rugby]
  cricket:
    names: {en: cricket, nl: cricket, de: Cricket, fr: cricket}
    uri: http://www.wikidata.org/entity/Q5375
    broader: sport
    prompts: [a cricket match]
  tennis:
    names: {en: tennis, nl: tennis, de: Tennis, fr: tennis}
    uri: http://www.wikidata.org/entity/Q847
    broader: sport
    prompts: [tennis]
  table-tennis:
    names: {en: table tennis, nl: tafeltennis, de: Tischtennis, fr: tennis de table}
    uri: http://www.wikidata.org/entity/Q3930
    broader: sport
    prompts: [table tennis]
  golf:
    names: {en: golf, nl: golf, de: Golf, fr: golf}
    uri: http://www.wikidata.org/entity/Q5377
    broader: sport
    prompts: [golf]
  hockey:
    names: {en: field hockey, nl: hockey, de: Feldhockey, fr: hockey sur gazon}
    uri: http://www.wikidata.org/entity/Q1455
    broader: sport
    prompts: [field hockey]
  ice-hockey:
    names: {en: ice hockey, nl: ijshockey, de: Eishockey, fr: hockey sur glace}
    uri: http://www.wikidata.org/entity/Q41466
    broader: sport
    prompts: [ice hockey]
  volleyball:
    names: {en: volleyball, nl: volleybal, de: Volleyball, fr: volley-ball}
    uri: http://www.wikidata.org/entity/Q1734
    broader: sport
    prompts: [volleyball]
  bowling:
    names: {en: bowling, nl: bowlen, de: Bowling, fr: bowling}
    broader: sport
    prompts: [bowling]
  boxing:
    names: {en: boxing, nl: boksen, de: Boxen, fr: boxe}
    uri: http://www.wikidata.org/entity/Q32112
    broader: sport
    prompts: [boxing]
  wrestling:
    names: {en: wrestling, nl: worstelen, de: Ringen, fr: lutte}
    uri: http://www.wikidata.org/entity/Q42486
    broader: sport
    prompts: [wrestling]
  fencing:
    names: {en: fencing, nl: schermen, de: Fechten, fr: escrime}
    broader: sport
    prompts: [fencing with foils]
  judo:
    names: {en: judo, nl: judo, de: Judo, fr: judo}
    uri: http://www.wikidata.org/entity/Q11420
    broader: sport
    prompts: [judo]
  athletics:
    names: {en: athletics, nl: atletiek, de: Leichtathletik, fr: athlétisme}
    uri: http://www.wikidata.org/entity/Q542
    broader: sport
    prompts: [track and field athletics]
  running:
    names: {en: running, nl: hardlopen, de: Laufsport, fr: course à pied}
    uri: http://www.wikidata.org/entity/Q3694569
    broader: athletics
    prompts: [runners in a race]
  high-jump:
    names: {en: high jump, nl: hoogspringen, de: Hochsprung, fr: saut en hauteur}
    broader: athletics
    prompts: [a high jump or pole vault]
  gymnastics:
    names: {en: gymnastics, nl: turnen, de: Turnen, fr: gymnastique}
    uri: http://www.wikidata.org/entity/Q43450
    broader: sport
    prompts: [gymnastics]
  weightlifting:
    names: {en: weightlifting, nl: gewichtheffen, de: Gewichtheben, fr: haltérophilie}
    uri: http://www.wikidata.org/entity/Q83462
    broader: sport
    prompts: [weightlifting]
  archery:
    names: {en: archery, nl: boogschieten, de: Bogenschießen, fr: tir à l'arc}
    uri: http://www.wikidata.org/entity/Q108429
    broader: sport
    prompts: [archery]
  swimming:
    names: {en: swimming, nl: zwemmen, de: Schwimmen, fr: natation}
    uri: http://www.wikidata.org/entity/Q31920
    broader: sport
    prompts: [swimming]
  diving:
    names: {en: diving, nl: schoonspringen, de: Wasserspringen, fr: plongeon}
    broader: sport
    prompts: [diving from a diving board]
  rowing:
    names: {en: rowing, nl: roeien, de: Rudern, fr: aviron}
    uri: http://www.wikidata.org/entity/Q159354
    broader: sport
    prompts: [a rowing race]
  regatta:
    names: {en: regatta, nl: zeilwedstrijd, de: Regatta, fr: régate}
    broader: sport
    prompts: [a sailing regatta]
  surfing:
    names: {en: surfing, nl: surfen, de: Surfen, fr: surf}
    uri: http://www.wikidata.org/entity/Q159992
    broader: sport
    prompts: [surfing]
  skiing:
    names: {en: skiing, nl: skiën, de: Skifahren, fr: ski}
    uri: http://www.wikidata.org/entity/Q130949
    broader: sport
    prompts: [skiing]
  skating:
    names: {en: ice skating, nl: schaatsen, de: Eislaufen, fr: patinage sur glace}
    uri: http://www.wikidata.org/entity/Q779272
    broader: sport
    prompts: [ice skating]
  sledding:
    names: {en: sledging, nl: sleeën, de: Rodeln, fr: luge}
    broader: sport
    prompts: [sledding]
  cycle-racing:
    names: {en: cycle racing, nl: wielrennen, de: Radsport, fr: cyclisme}
    uri: http://www.wikidata.org/entity/Q2215841
    broader: sport
    prompts: [cycle racing]
  motor-racing:
    names: {en: motor racing, nl: autosport, de: Motorsport, fr: sport automobile}
    uri: http://www.wikidata.org/entity/Q5386
    broader: sport
    prompts: [motor racing]
  horse-racing:
    names: {en: horse racing, nl: paardenrennen, de: Pferderennen, fr: course hippique}
    uri: http://www.wikidata.org/entity/Q187916
    broader: sport
    prompts: [horse racing]
  show-jumping:
    names: {en: show jumping, nl: springconcours, de: Springreiten, fr: saut d'obstacles}
    broader: sport
    prompts: [show jumping]
  polo:
    names: {en: polo, nl: polo, de: Polo, fr: polo}
    broader: sport
    prompts: [a polo match on horseback]
  rodeo:
    names: {en: rodeo, nl: rodeo, de: Rodeo, fr: rodéo}
    broader: sport
    prompts: [rodeo]
  bullfighting:
    names: {en: bullfighting, nl: stierengevecht, de: Stierkampf, fr: corrida}
    broader: sport
    prompts: [bullfighting]
  mountaineering:
    names: {en: mountaineering, nl: bergbeklimmen, de: Bergsteigen, fr: alpinisme}
    broader: sport
    prompts: [mountaineering]
  ceremony:
    names: {en: ceremony, nl: plechtigheid, de: Zeremonie, fr: cérémonie}
    prompts: [a ceremony]
  wedding:
    names: {en: wedding, nl: bruiloft, de: Hochzeit, fr: mariage}
    broader: ceremony
    prompts: [wedding]
  funeral:
    names: {en: funeral, nl: begrafenis, de: Beerdigung, fr: funérailles}
    broader: ceremony
    sensitive: true
    prompts: [a funeral]
  baptism:
    names: {en: baptism, nl: doop, de: Taufe, fr: baptême}
    broader: ceremony
    sensitive: true
    prompts: [a baptism]
  coronation:
    names: {en: coronation, nl: kroning, de: Krönung, fr: couronnement}
    broader: ceremony
    prompts: [coronation]
  graduation:
    names: {en: graduation, nl: diploma-uitreiking, de: Abschlussfeier, fr: remise des diplômes}
    broader: ceremony
    prompts: [graduation]
  award-ceremony:
    names: {en: award ceremony, nl: prijsuitreiking, de: Preisverleihung, fr: remise de prix}
    broader: ceremony
    prompts: [award ceremony]
  ship-launch:
    names: {en: ship launch, nl: tewaterlating, de: Stapellauf, fr: lancement de navire}
    broader: ceremony
    prompts: [the launching of a ship]
  wreath-laying:
    names: {en: wreath-laying, nl: kranslegging, de: Kranzniederlegung, fr: dépôt de gerbe}
    broader: ceremony
    sensitive: true
    prompts: [a wreath-laying ceremony]
  religious-service:
    names: {en: religious service, nl: eredienst, de: Gottesdienst, fr: office religieux}
    broader: ceremony
    sensitive: true
    prompts: [a religious service]
  procession:
    names: {en: procession, nl: stoet, de: Festzug, fr: cortège}
    prompts: [a procession]
  parade:
    names: {en: parade, nl: optocht, de: Umzug, fr: défilé}
    broader: procession
    prompts: [parade]
  military-parade:
    names: {en: military parade, nl: militaire parade, de: Militärparade, fr: défilé militaire}
    broader: parade
    prompts: [soldiers marching in a parade]
  religious-procession:
    names: {en: religious procession, nl: processie, de: Prozession, fr: procession religieuse}
    broader: procession
    sensitive: true
    prompts: [religious procession]
  festival:
    names: {en: festival, nl: festival, de: Fest, fr: festival}
    prompts: [a festival, a celebration]
  carnival:
    names: {en: carnival, nl: carnaval, de: Karneval, fr: carnaval}
    broader: festival
    prompts: [carnival]
  fireworks:
    names: {en: fireworks, nl: vuurwerk, de: Feuerwerk, fr: feu d'artifice}
    broader: festival
    prompts: [fireworks]
  party:
    names: {en: party, nl: feest, de: Party, fr: fête}
    prompts: [a party]
  exhibition:
    names: {en: exhibition, nl: tentoonstelling, de: Ausstellung, fr: exposition}
    prompts: [an exhibition, a trade fair]
  meeting:
    names: {en: meeting, nl: vergadering, de: Sitzung, fr: réunion}
    prompts: [a meeting, a conference]
  speech:
    names: {en: speech, nl: toespraak, de: Rede, fr: discours}
    prompts: [a person giving a speech]
  demonstration:
    names: {en: protest, nl: demonstratie, de: Demonstration, fr: manifestation}
    sensitive: true
    prompts: [a protest demonstration, a strike]
  voting:
    names: {en: voting, nl: stemmen, de: Stimmabgabe, fr: vote}
    prompts: [voting at a polling station]
  military-drill:
    names: {en: military drill, nl: exercitie, de: Exerzieren, fr: exercice militaire}
    prompts: [soldiers at drill, military training]
  fighting:
    names: {en: fighting, nl: gevecht, de: Kampf, fr: combat}
    sensitive: true
    prompts: [people fighting]
  battle:
    names: {en: battle, nl: veldslag, de: Schlacht, fr: bataille}
    broader: fighting
    sensitive: true
    prompts: [a battle]
  duel:
    names: {en: duel, nl: duel, de: Duell, fr: duel}
    broader: fighting
    sensitive: true
    prompts: [a duel]
  execution:
    names: {en: execution, nl: executie, de: Hinrichtung, fr: exécution}
    sensitive: true
    prompts: [an execution, a gallows]
  explosion:
    names: {en: explosion, nl: explosie, de: Explosion, fr: explosion}
    sensitive: true
    prompts: [an explosion]
  disaster:
    names: {en: disaster, nl: ramp, de: Katastrophe, fr: catastrophe}
    sensitive: true
    prompts: [a disaster, destruction]
  flood:
    names: {en: flood, nl: overstroming, de: Überschwemmung, fr: inondation}
    broader: disaster
    sensitive: true
    prompts: [a flood]
  building-fire:
    names: {en: building fire, nl: gebouwbrand, de: Gebäudebrand, fr: incendie de bâtiment}
    synonyms: {en: [conflagration]}
    broader: disaster
    sensitive: true
    prompts: [a building on fire]
  shipwreck:
    names: {en: shipwreck, nl: schipbreuk, de: Schiffbruch, fr: naufrage}
    broader: disaster
    sensitive: true
    prompts: [shipwreck]
  train-wreck:
    names: {en: train accident, nl: treinongeluk, de: Zugunglück, fr: accident de train}
    broader: disaster
    sensitive: true
    prompts: [train wreck]
  car-crash:
    names: {en: car accident, nl: auto-ongeluk, de: Autounfall, fr: accident de voiture}
    broader: disaster
    sensitive: true
    prompts: [car crash]
  war-damage:
    names: {en: war damage, nl: oorlogsschade, de: Kriegsschäden, fr: dommages de guerre}
    broader: disaster
    sensitive: true
    prompts: [buildings destroyed by war]
  archaeological-excavation:
    names: {en: archaeological excavation, nl: opgraving, de: Ausgrabung, fr: fouille}
    prompts: [archaeological excavation]
  still-life:
    names: {en: still life, nl: stilleven, de: Stillleben, fr: nature morte}
    prompts: [a still life]
  aerial-view:
    names: {en: aerial view, nl: luchtfoto, de: Luftbild, fr: vue aérienne}
    synonyms: {en: [bird's-eye view, aerial photograph]}
    prompts: [an aerial view, a bird's-eye view]
  panorama:
    names: {en: panorama, nl: panorama, de: Panorama, fr: panorama}
    synonyms: {en: [panoramic view]}
    prompts: [a panoramic view from a hill]
