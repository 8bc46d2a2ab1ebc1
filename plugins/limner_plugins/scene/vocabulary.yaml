# A picture can get a place, an event and a subject. No label guesses gender, race or age.
templates: ["{}", "a black and white photo of {}"]
top: 5
floor: 0.08
threshold: 0.8
sensitive_threshold: 0.95
none:
  - a page of text
  - a printed page of text from an old book
  - a page of an early printed book in blackletter
  - a page of verse
  - a page of French text
  - a page of German text in Fraktur
  - a page of Latin text
  - the title page of a book
  - a handwritten manuscript page
  - a newspaper page with columns of text
  - a typewritten document
  - a table of numbers
  - a blank page
  - a blank sheet of old paper
  - a plain white image
  - a plain black image
  - a plain grey background
  - the cover of an old book
  - marbled endpaper
  - a colour checker calibration chart
  - a map
  - a floor plan
  - a technical drawing
  - a chess diagram
  - sheet music
  - a logo
  - a cartoon
  - a woodcut illustration in a book
  - a crude woodcut from a chapbook
  - a woodcut of a standing figure
  - an allegorical engraving
  - an ornamental pattern
  - a texture
  - an object
  - an old photograph
  - a page of a photo album
  - people
  - a person at work
  - a machine
  - a dark, blurred picture
  - a worker in a dark room
  - wooden buildings in a clearing
  - debris after a fire or a landslide
  - people walking
labels:
  aerial-view:
    names: {en: aerial view, nl: luchtfoto, de: Luftbild, fr: vue aérienne}
    group: place
    prompts:
      - an aerial view of a town seen from an aeroplane
      - an aerial view of the land from high above
  aircraft:
    names: {en: aircraft, nl: vliegtuig, de: Flugzeug, fr: avion}
    uri: http://www.wikidata.org/entity/Q11436
    group: subject
    prompts:
      - an aeroplane
      - an aeroplane in flight
      - a helicopter
  airport:
    names: {en: airport, nl: luchthaven, de: Flughafen, fr: aéroport}
    uri: http://www.wikidata.org/entity/Q1248784
    group: place
    prompts:
      - an airport
      - an airfield with hangars and planes
  airship:
    names: {en: airship or balloon, nl: luchtschip of ballon, de: Luftschiff oder Ballon, fr: dirigeable ou ballon}
    group: subject
    prompts:
      - an airship
      - a hot air balloon
  alley:
    names: {en: alley, nl: steeg, de: Gasse, fr: ruelle}
    group: place
    broader: street
    prompts:
      - a narrow empty alley between old walls
  amphitheatre:
    names: {en: amphitheatre, nl: amfitheater, de: Amphitheater, fr: amphithéâtre}
    uri: http://www.wikidata.org/entity/Q54831
    group: place
    prompts:
      - an amphitheatre
      - an open-air theatre with tiers of seats
  animals:
    names: {en: animals, nl: dieren, de: Tiere, fr: animaux}
    group: subject
    prompts:
      - a wild animal
      - animals in a zoo
      - pigs on a farm
  artwork:
    names: {en: artwork, nl: kunstwerk, de: Kunstwerk, fr: œuvre d'art}
    group: subject
    prompts:
      - a framed painting hanging on a wall
      - a modern art installation
  athletics:
    names: {en: athletics, nl: atletiek, de: Leichtathletik, fr: athlétisme}
    group: event
    prompts:
      - an athlete doing the high jump
      - an athlete throwing the javelin or discus
  auditorium:
    names: {en: auditorium, nl: gehoorzaal, de: Zuschauerraum, fr: auditorium}
    uri: http://www.wikidata.org/entity/Q230752
    group: place
    prompts:
      - an auditorium with rows of seats
      - an audience seated in a hall
  bakery:
    names: {en: bakery, nl: bakkerij, de: Bäckerei, fr: boulangerie}
    uri: http://www.wikidata.org/entity/Q274393
    group: place
    prompts:
      - a bakery
      - a baker making bread
  bar:
    names: {en: bar, nl: café, de: Kneipe, fr: bar}
    uri: http://www.wikidata.org/entity/Q187456
    group: place
    prompts:
      - the counter of a bar
      - people drinking in a pub
  barn:
    names: {en: barn, nl: boerenschuur, de: Scheune, fr: grange}
    group: place
    prompts:
      - a barn
      - the inside of a stable
  baseball:
    names: {en: baseball, nl: honkbal, de: Baseball, fr: baseball}
    uri: http://www.wikidata.org/entity/Q5369
    group: event
    prompts:
      - a baseball game
  basketball:
    names: {en: basketball, nl: basketbal, de: Basketball, fr: basket-ball}
    uri: http://www.wikidata.org/entity/Q5372
    group: event
    prompts:
      - a basketball game
  bathroom:
    names: {en: bathroom, nl: badkamer, de: Badezimmer, fr: salle de bains}
    group: place
    prompts:
      - a bathroom
  beach:
    names: {en: beach, nl: strand, de: Strand, fr: plage}
    uri: http://www.wikidata.org/entity/Q40080
    group: place
    broader: coast
    prompts:
      - people on a beach
      - bathers and beach chairs at a seaside resort
  beauty-salon:
    names: {en: beauty salon, nl: kapsalon, de: Friseursalon, fr: salon de coiffure}
    uri: http://www.wikidata.org/entity/Q1195245
    group: place
    prompts:
      - a beauty salon
      - a barber shop with a customer having a haircut
  bedroom:
    names: {en: bedroom, nl: slaapkamer, de: Schlafzimmer, fr: chambre à coucher}
    uri: http://www.wikidata.org/entity/Q193837
    group: place
    prompts:
      - a bedroom
      - a bedroom with a bed
      - a hotel room with a bed
  bicycle:
    names: {en: bicycle, nl: fiets, de: Fahrrad, fr: bicyclette}
    uri: http://www.wikidata.org/entity/Q11442
    group: subject
    prompts:
      - bicycles
      - a person with a bicycle
  bird:
    names: {en: bird, nl: vogel, de: Vogel, fr: oiseau}
    group: subject
    prompts:
      - a bird
      - chickens and ducks
  boat:
    names: {en: boat, nl: boot, de: Boot, fr: bateau}
    uri: http://www.wikidata.org/entity/Q35872
    group: subject
    prompts:
      - a boat on the water
      - sailing boats
  boat-deck:
    names: {en: boat deck, nl: scheepsdek, de: Schiffsdeck, fr: pont de navire}
    group: place
    prompts:
      - people on the deck of a ship
  bookshop:
    names: {en: bookshop, nl: boekwinkel, de: Buchhandlung, fr: librairie}
    group: place
    broader: shop-interior
    prompts:
      - the inside of a bookshop
  boxing:
    names: {en: boxing, nl: boksen, de: Boxen, fr: boxe}
    uri: http://www.wikidata.org/entity/Q32112
    group: event
    prompts:
      - a boxing match
  bridge:
    names: {en: bridge, nl: brug, de: Brücke, fr: pont}
    uri: http://www.wikidata.org/entity/Q12280
    group: place
    prompts:
      - a bridge
      - a bridge over a river
  building-facade:
    names: {en: building facade, nl: gevel, de: Fassade, fr: façade}
    group: place
    prompts:
      - the facade of a building in a city
      - the front of a city building with windows and doors
      - a row of town house facades
      - the entrance of a city building
      - old buildings in a city centre
  bus:
    names: {en: bus, nl: bus, de: Bus, fr: autobus}
    uri: http://www.wikidata.org/entity/Q5638
    group: subject
    prompts:
      - a bus
  butcher-shop:
    names: {en: butcher's shop, nl: slagerij, de: Metzgerei, fr: boucherie}
    uri: http://www.wikidata.org/entity/Q13164546
    group: place
    prompts:
      - a butcher's shop
      - a butcher cutting meat
  camp:
    names: {en: camp, nl: kampeerterrein, de: Zeltlager, fr: campement}
    group: place
    prompts:
      - a camp with tents
  canal:
    names: {en: canal, nl: kanaal, de: Kanal, fr: canal}
    uri: http://www.wikidata.org/entity/Q12284
    group: place
    prompts:
      - a canal
      - a canal in a town
      - a canal lock
  car:
    names: {en: car, nl: auto, de: Auto, fr: voiture}
    uri: http://www.wikidata.org/entity/Q1420
    group: subject
    prompts:
      - a parked car seen close up
      - a vintage car
  car-accident:
    names: {en: car accident, nl: auto-ongeluk, de: Autounfall, fr: accident de voiture}
    group: event
    sensitive: true
    prompts:
      - a car accident
      - a wrecked car after a crash
  car-showroom:
    names: {en: car showroom, nl: autoshowroom, de: Autohaus, fr: concession automobile}
    group: place
    prompts:
      - cars for sale in a showroom
  carriage:
    names: {en: horse-drawn vehicle, nl: paard en wagen, de: Pferdewagen, fr: voiture à cheval}
    group: subject
    prompts:
      - a horse-drawn carriage
      - a horse and cart
      - a stagecoach
  castle:
    names: {en: castle, nl: kasteel, de: Burg, fr: château fort}
    uri: http://www.wikidata.org/entity/Q23413
    group: place
    prompts:
      - a castle
      - a fortress with walls and towers
  cat:
    names: {en: cat, nl: kat, de: Katze, fr: chat}
    group: subject
    prompts:
      - a cat
  catwalk:
    names: {en: catwalk, nl: modeshow, de: Laufsteg, fr: défilé de mode}
    group: event
    prompts:
      - models on a catwalk at a fashion show
  cave:
    names: {en: cave, nl: grot, de: Höhle, fr: grotte}
    uri: http://www.wikidata.org/entity/Q35509
    group: place
    prompts:
      - a cave
  cemetery:
    names: {en: cemetery, nl: begraafplaats, de: Friedhof, fr: cimetière}
    uri: http://www.wikidata.org/entity/Q39614
    group: place
    sensitive: true
    prompts:
      - a cemetery with gravestones
  ceremony:
    names: {en: ceremony, nl: plechtigheid, de: Zeremonie, fr: cérémonie}
    uri: http://www.wikidata.org/entity/Q2627975
    group: event
    prompts:
      - an award ceremony
      - an official opening ceremony
  chess-or-draughts:
    names: {en: chess or draughts, nl: schaken of dammen, de: Schach oder Dame, fr: échecs ou dames}
    group: event
    prompts:
      - people playing chess
      - people playing checkers
  church-exterior:
    names: {en: church exterior, nl: kerkgebouw, de: Kirchengebäude, fr: église}
    uri: http://www.wikidata.org/entity/Q16970
    group: place
    prompts:
      - a church seen from outside
      - a cathedral
  church-interior:
    names: {en: church interior, nl: kerkinterieur, de: Kircheninneres, fr: intérieur d'église}
    group: place
    prompts:
      - the inside of a church
      - a service in a church
  circus:
    names: {en: circus, nl: circus, de: Zirkus, fr: cirque}
    uri: http://www.wikidata.org/entity/Q47928
    group: event
    prompts:
      - a circus performance
      - clowns and acrobats in a circus ring
  cityscape:
    names: {en: cityscape, nl: stadsgezicht, de: Stadtansicht, fr: vue de ville}
    group: place
    prompts:
      - a view over the roofs of a town
  classroom:
    names: {en: classroom, nl: klaslokaal, de: Klassenzimmer, fr: salle de classe}
    group: place
    prompts:
      - a classroom
      - a lesson in a school classroom
  clergy:
    names: {en: clergy, nl: geestelijken, de: Geistliche, fr: clergé}
    group: subject
    sensitive: true
    prompts:
      - clergy in religious vestments
  coast:
    names: {en: coast, nl: kust, de: Küste, fr: côte}
    uri: http://www.wikidata.org/entity/Q93352
    group: place
    prompts:
      - the coast
      - the sea and the shore
      - waves on a rocky coast
      - a sunset over the sea
      - an empty seashore
      - a bay with calm water
      - sea cliffs
  construction-site:
    names: {en: construction site, nl: bouwplaats, de: Baustelle, fr: chantier}
    uri: http://www.wikidata.org/entity/Q360418
    group: place
    prompts:
      - a construction site
      - a building being demolished
      - road works
  corridor:
    names: {en: corridor, nl: gang, de: Flur, fr: couloir}
    group: place
    prompts:
      - a corridor in a building
  courtroom:
    names: {en: courtroom, nl: rechtszaal, de: Gerichtssaal, fr: salle d'audience}
    group: place
    sensitive: true
    prompts:
      - a trial in a courtroom
  courtyard:
    names: {en: courtyard, nl: binnenplaats, de: Innenhof, fr: cour}
    uri: http://www.wikidata.org/entity/Q309250
    group: place
    prompts:
      - an enclosed courtyard
      - a cloister
  cow:
    names: {en: cattle, nl: koe, de: Rind, fr: bovin}
    uri: http://www.wikidata.org/entity/Q830
    group: subject
    prompts:
      - cows
      - cattle in a pasture
  cricket:
    names: {en: cricket, nl: cricket, de: Cricket, fr: cricket}
    uri: http://www.wikidata.org/entity/Q5375
    group: event
    prompts:
      - a cricket match
  crowd:
    names: {en: crowd, nl: menigte, de: Menschenmenge, fr: foule}
    group: subject
    prompts:
      - a large crowd of people
  cycling:
    names: {en: cycle racing, nl: wielrennen, de: Radsport, fr: cyclisme}
    uri: http://www.wikidata.org/entity/Q2215841
    group: event
    prompts:
      - a bicycle race
  dam:
    names: {en: dam, nl: stuwdam, de: Staudamm, fr: barrage}
    uri: http://www.wikidata.org/entity/Q12323
    group: place
    prompts:
      - a concrete dam
  dancing:
    names: {en: dancing, nl: dans, de: Tanz, fr: danse}
    uri: http://www.wikidata.org/entity/Q11639
    group: event
    prompts:
      - people dancing
      - a ballet performance
  desert:
    names: {en: desert, nl: woestijn, de: Wüste, fr: désert}
    uri: http://www.wikidata.org/entity/Q8514
    group: place
    prompts:
      - a sandy desert
  dining-room:
    names: {en: dining room, nl: eetzaal, de: Speisesaal, fr: salle à manger}
    group: place
    prompts:
      - a dining room with a laid table
      - people eating at a dinner table
  dog:
    names: {en: dog, nl: hond, de: Hund, fr: chien}
    uri: http://www.wikidata.org/entity/Q144
    group: subject
    prompts:
      - a dog
  driveway:
    names: {en: driveway, nl: oprijlaan, de: Auffahrt, fr: allée d'accès}
    group: place
    prompts:
      - a gated driveway leading to an estate
  dunes:
    names: {en: dunes, nl: duinen, de: Dünen, fr: dunes}
    uri: http://www.wikidata.org/entity/Q25391
    group: place
    prompts:
      - sand dunes with marram grass
  excavation:
    names: {en: excavation, nl: opgraving, de: Ausgrabung, fr: fouille}
    uri: http://www.wikidata.org/entity/Q959782
    group: place
    prompts:
      - an archaeological excavation
  exhibition:
    names: {en: exhibition, nl: tentoonstelling, de: Ausstellung, fr: exposition}
    uri: http://www.wikidata.org/entity/Q464980
    group: place
    prompts:
      - an exhibition in a museum gallery
      - stands at a trade fair
  factory-interior:
    names: {en: factory interior, nl: fabriekshal, de: Fabrikhalle, fr: intérieur d'usine}
    group: place
    broader: industrial-site
    prompts:
      - workers at machines in a factory
      - workers on an assembly line
      - a factory worker assembling parts
      - a steel foundry
  fairground:
    names: {en: fairground, nl: kermis, de: Jahrmarkt, fr: fête foraine}
    group: place
    prompts:
      - a funfair with a carousel and a ferris wheel
  farm:
    names: {en: farm, nl: boerderij, de: Bauernhof, fr: ferme}
    uri: http://www.wikidata.org/entity/Q131596
    group: place
    prompts:
      - a farmhouse and farmyard
  farm-field:
    names: {en: farm field, nl: akker, de: Acker, fr: champ cultivé}
    group: place
    prompts:
      - farm workers harvesting a field
      - a tractor ploughing a field
      - farm workers picking crops
  field-hockey:
    names: {en: field hockey, nl: hockey, de: Feldhockey, fr: hockey sur gazon}
    uri: http://www.wikidata.org/entity/Q1455
    group: event
    prompts:
      - a field hockey match
  fire:
    names: {en: fire, nl: brand, de: Brand, fr: incendie}
    group: event
    sensitive: true
    prompts:
      - a building on fire
      - firefighters putting out a fire
      - a burnt-out building
  fishing:
    names: {en: fishing, nl: visserij, de: Fischerei, fr: pêche}
    uri: http://www.wikidata.org/entity/Q14373
    group: event
    prompts:
      - fishers with nets and their catch
      - a person fishing with a rod
  flag:
    names: {en: flag, nl: vlag, de: Flagge, fr: drapeau}
    uri: http://www.wikidata.org/entity/Q14660
    group: subject
    prompts:
      - a flag
      - people raising a flag
  flood:
    names: {en: flood, nl: overstroming, de: Überschwemmung, fr: inondation}
    uri: http://www.wikidata.org/entity/Q8068
    group: event
    sensitive: true
    prompts:
      - flooded streets and houses
  flowers:
    names: {en: flowers, nl: bloemen, de: Blumen, fr: fleurs}
    uri: http://www.wikidata.org/entity/Q506
    group: subject
    prompts:
      - flowers
      - a bouquet of flowers
  food:
    names: {en: food and drink, nl: eten en drinken, de: Essen und Trinken, fr: nourriture et boisson}
    group: subject
    prompts:
      - food on a plate
      - a cup of coffee or tea
      - fruit and vegetables
  football:
    names: {en: football, nl: voetbal, de: Fußball, fr: football}
    uri: http://www.wikidata.org/entity/Q2736
    group: event
    prompts:
      - a soccer match on a pitch
  football-team:
    names: {en: football team, nl: voetbalelftal, de: Fußballmannschaft, fr: équipe de football}
    group: subject
    broader: group-portrait
    prompts:
      - a soccer team posing for a team picture
  forest:
    names: {en: forest, nl: bos, de: Wald, fr: forêt}
    uri: http://www.wikidata.org/entity/Q4421
    group: place
    prompts:
      - a forest
      - trees in the woods
      - a path through a forest
      - a stream in a forest
      - dense trees and foliage
      - a forest in winter
  fountain:
    names: {en: fountain, nl: fontein, de: Brunnen, fr: fontaine}
    uri: http://www.wikidata.org/entity/Q483453
    group: place
    prompts:
      - a fountain
  funeral:
    names: {en: funeral, nl: begrafenis, de: Beerdigung, fr: funérailles}
    uri: http://www.wikidata.org/entity/Q201676
    group: event
    sensitive: true
    never_as: [parade, parade-float]
    prompts:
      - a funeral with a coffin
      - a funeral procession with a hearse
  garage:
    names: {en: garage, nl: garage, de: Autowerkstatt, fr: garage}
    group: place
    prompts:
      - a mechanic repairing a car in a garage
      - a petrol station
  garden:
    names: {en: garden, nl: tuin, de: Garten, fr: jardin}
    uri: http://www.wikidata.org/entity/Q1107656
    group: place
    prompts:
      - a formal garden with flower beds
      - a vegetable garden
  golf:
    names: {en: golf, nl: golf, de: Golf, fr: golf}
    group: event
    prompts:
      - people playing golf
  greenhouse:
    names: {en: greenhouse, nl: kas, de: Gewächshaus, fr: serre}
    group: place
    prompts:
      - a greenhouse
  group-portrait:
    names: {en: group portrait, nl: groepsportret, de: Gruppenporträt, fr: portrait de groupe}
    group: subject
    prompts:
      - a group of people posing for a group portrait
      - a family portrait
  gymnastics:
    names: {en: gymnastics, nl: turnen, de: Turnen, fr: gymnastique}
    uri: http://www.wikidata.org/entity/Q43450
    group: event
    prompts:
      - gymnastics
  handshake:
    names: {en: handshake, nl: handdruk, de: Händedruck, fr: poignée de main}
    group: event
    prompts:
      - two people shaking hands
  harbour:
    names: {en: harbour, nl: haven, de: Hafen, fr: port}
    uri: http://www.wikidata.org/entity/Q283202
    group: place
    prompts:
      - a harbour with moored ships
      - docks and cranes in a port
  highway:
    names: {en: highway, nl: snelweg, de: Fernstraße, fr: autoroute}
    uri: http://www.wikidata.org/entity/Q269949
    group: place
    prompts:
      - a highway
      - cars on a motorway
      - an open road seen from a car
      - a highway with road signs and an overpass
      - a main road with lane markings
  historical-play:
    names: {en: historical play, nl: historisch spel, de: Historienspiel, fr: reconstitution historique}
    group: event
    prompts:
      - a historical re-enactment with people in costume
  horse:
    names: {en: horse, nl: paard, de: Pferd, fr: cheval}
    uri: http://www.wikidata.org/entity/Q726
    group: subject
    prompts:
      - a horse
      - a person riding a horse
  horse-racing:
    names: {en: horse racing, nl: paardenrennen, de: Pferderennen, fr: course hippique}
    group: event
    prompts:
      - a horse race at a racecourse
  hospital:
    names: {en: hospital, nl: ziekenhuis, de: Krankenhaus, fr: hôpital}
    uri: http://www.wikidata.org/entity/Q16917
    group: place
    sensitive: true
    prompts:
      - a hospital ward
      - a doctor treating a patient
      - an operating theatre
  ice-skating:
    names: {en: ice skating, nl: schaatsen, de: Eislaufen, fr: patinage sur glace}
    uri: http://www.wikidata.org/entity/Q779272
    group: event
    prompts:
      - people skating on ice
      - an ice hockey match
  indoor-football:
    names: {en: indoor football, nl: zaalvoetbal, de: Hallenfußball, fr: futsal}
    group: event
    broader: football
    prompts:
      - indoor soccer in a sports hall
  indoor-market:
    names: {en: indoor market, nl: markthal, de: Markthalle, fr: marché couvert}
    group: place
    prompts:
      - stalls in a covered market hall
  indoor-swimming-pool:
    names: {en: indoor swimming pool, nl: binnenzwembad, de: Hallenbad, fr: piscine couverte}
    group: place
    prompts:
      - an indoor swimming pool
  industrial-site:
    names: {en: industrial site, nl: industrieterrein, de: Industrieanlage, fr: site industriel}
    group: place
    prompts:
      - an industrial plant
      - a factory with chimneys
      - an oil refinery
      - a power station with cooling towers
      - industrial pipes, tanks and machinery
      - industrial cranes and steel structures
  kitchen:
    names: {en: kitchen, nl: keuken, de: Küche, fr: cuisine}
    uri: http://www.wikidata.org/entity/Q43164
    group: place
    prompts:
      - a kitchen
      - a kitchen with cabinets and a stove
      - people cooking in a kitchen
  laboratory:
    names: {en: laboratory, nl: laboratorium, de: Labor, fr: laboratoire}
    uri: http://www.wikidata.org/entity/Q483242
    group: place
    prompts:
      - a scientist in a laboratory
  lake:
    names: {en: lake, nl: meer, de: See, fr: lac}
    uri: http://www.wikidata.org/entity/Q23397
    group: place
    prompts:
      - a calm lake
  laundry:
    names: {en: laundry, nl: was, de: Wäsche, fr: lessive}
    group: event
    prompts:
      - people washing clothes
      - laundry on a washing line
  library:
    names: {en: library, nl: bibliotheek, de: Bibliothek, fr: bibliothèque}
    uri: http://www.wikidata.org/entity/Q7075
    group: place
    prompts:
      - the reading room of a library
  lighthouse:
    names: {en: lighthouse, nl: vuurtoren, de: Leuchtturm, fr: phare}
    uri: http://www.wikidata.org/entity/Q39715
    group: place
    prompts:
      - a lighthouse
  living-room:
    names: {en: living room, nl: woonkamer, de: Wohnzimmer, fr: salon}
    uri: http://www.wikidata.org/entity/Q475018
    group: place
    prompts:
      - a living room
      - a living room with a sofa and armchairs
      - a sitting room with a fireplace
  logging:
    names: {en: logging, nl: houtkap, de: Holzfällerei, fr: exploitation forestière}
    group: event
    prompts:
      - loggers with felled timber
      - loggers felling a tree
  mansion:
    names: {en: mansion, nl: landhuis, de: Herrenhaus, fr: manoir}
    uri: http://www.wikidata.org/entity/Q1802963
    group: place
    broader: building-facade
    prompts:
      - the front of a stately home
      - a palace seen from outside
  meeting-room:
    names: {en: meeting room, nl: vergaderzaal, de: Sitzungssaal, fr: salle de réunion}
    group: place
    prompts:
      - people sitting around a table in a meeting
      - a session of parliament
  memorial:
    names: {en: memorial, nl: gedenkteken, de: Gedenkstätte, fr: mémorial}
    uri: http://www.wikidata.org/entity/Q5003624
    group: place
    sensitive: true
    prompts:
      - a war memorial
      - people laying wreaths at a memorial
  military:
    names: {en: military, nl: militairen, de: Militär, fr: armée}
    group: subject
    sensitive: true
    prompts:
      - soldiers in uniform
      - a military tank
      - soldiers with artillery
  mine:
    names: {en: mine or quarry, nl: mijn of groeve, de: Bergwerk oder Steinbruch, fr: mine ou carrière}
    uri: http://www.wikidata.org/entity/Q820477
    group: place
    prompts:
      - miners with helmet lamps digging in a mine tunnel
      - the headframe of a mine shaft
      - workers cutting stone in a quarry
  mosque:
    names: {en: mosque, nl: moskee, de: Moschee, fr: mosquée}
    uri: http://www.wikidata.org/entity/Q32815
    group: place
    prompts:
      - a mosque with minarets
  motor-racing:
    names: {en: motor racing, nl: autosport, de: Motorsport, fr: sport automobile}
    group: event
    prompts:
      - racing cars on a race track
      - a motorcycle race
  motorcycle:
    names: {en: motorcycle, nl: motorfiets, de: Motorrad, fr: moto}
    uri: http://www.wikidata.org/entity/Q34493
    group: subject
    prompts:
      - a motorcycle
  mountain:
    names: {en: mountain, nl: berg, de: Berg, fr: montagne}
    uri: http://www.wikidata.org/entity/Q8502
    group: place
    prompts:
      - a mountain
      - snowy mountain peaks
      - a rocky mountain range
  musical-performance:
    names: {en: musical performance, nl: muziekoptreden, de: Musikaufführung, fr: concert}
    group: event
    prompts:
      - musicians playing at a concert
      - an orchestra
      - a choir singing
  night-sky:
    names: {en: night sky, nl: nachthemel, de: Nachthimmel, fr: ciel nocturne}
    group: place
    prompts:
      - stars and galaxies in the night sky
      - the moon
  office:
    names: {en: office, nl: kantoor, de: Büro, fr: bureau}
    uri: http://www.wikidata.org/entity/Q182060
    group: place
    prompts:
      - an office
      - an office with a desk and a computer
      - people working at desks in an office
  open-country:
    names: {en: open country, nl: open landschap, de: offene Landschaft, fr: campagne}
    group: place
    prompts:
      - open countryside
      - a landscape of fields and hills
      - a meadow with a few trees
      - a wide valley
      - an open plain with scrub
      - a rural landscape
      - rolling farmland
      - a natural landscape with water and trees
      - a wild heath or moor
  orchard:
    names: {en: orchard or vineyard, nl: boomgaard of wijngaard, de: Obstgarten oder Weinberg, fr: verger ou vignoble}
    group: place
    prompts:
      - people picking fruit in an orchard
      - a vineyard
  outdoor-market:
    names: {en: outdoor market, nl: markt, de: Wochenmarkt, fr: marché en plein air}
    uri: http://www.wikidata.org/entity/Q330284
    group: place
    prompts:
      - stalls at an outdoor market
      - a street vendor
  outdoor-swimming-pool:
    names: {en: outdoor swimming pool, nl: openluchtzwembad, de: Freibad, fr: piscine en plein air}
    group: place
    prompts:
      - an outdoor swimming pool
  parade:
    names: {en: parade, nl: optocht, de: Umzug, fr: défilé}
    uri: http://www.wikidata.org/entity/Q657449
    group: event
    prompts:
      - a parade
      - a marching band in a street
  parade-float:
    names: {en: parade float, nl: praalwagen, de: Festwagen, fr: char de parade}
    group: event
    broader: parade
    prompts:
      - a decorated float in a carnival or flower parade
  park:
    names: {en: park, nl: park, de: Park, fr: parc}
    uri: http://www.wikidata.org/entity/Q22698
    group: place
    prompts:
      - people strolling in a city park
  patio:
    names: {en: patio, nl: terras, de: Terrasse, fr: terrasse}
    group: place
    prompts:
      - people sitting on a café terrace
      - a patio with garden chairs
  picnic:
    names: {en: picnic, nl: picknick, de: Picknick, fr: pique-nique}
    group: event
    prompts:
      - people having a picnic
  playground:
    names: {en: playground, nl: speeltuin, de: Spielplatz, fr: aire de jeux}
    uri: http://www.wikidata.org/entity/Q11875349
    group: place
    prompts:
      - a playground with swings and a slide
  pond:
    names: {en: pond, nl: vijver, de: Teich, fr: étang}
    uri: http://www.wikidata.org/entity/Q3253281
    group: place
    prompts:
      - a small pond with ducks and reeds
  portrait:
    names: {en: individual portrait, nl: portret, de: Einzelporträt, fr: portrait individuel}
    uri: http://vocab.getty.edu/aat/300015637
    group: subject
    prompts:
      - a portrait of a person
      - a studio portrait of one person
      - a person posing for the camera
  printing-works:
    names: {en: printing works, nl: drukkerij, de: Druckerei, fr: imprimerie}
    group: place
    prompts:
      - workers at a printing press
  protest:
    names: {en: protest, nl: demonstratie, de: Demonstration, fr: manifestation}
    uri: http://www.wikidata.org/entity/Q273120
    group: event
    sensitive: true
    prompts:
      - a protest march with banners
      - strikers holding placards
  public-building:
    names: {en: public building, nl: openbaar gebouw, de: öffentliches Gebäude, fr: édifice public}
    group: place
    broader: building-facade
    prompts:
      - the front of a monumental public building with columns
      - a town hall
  railway:
    names: {en: railway, nl: spoorweg, de: Bahnstrecke, fr: voie ferrée}
    group: place
    prompts:
      - railway tracks
      - a railroad yard
  residential-neighbourhood:
    names: {en: residential neighbourhood, nl: woonwijk, de: Wohnviertel, fr: quartier résidentiel}
    group: place
    prompts:
      - a residential neighbourhood
      - a house in the suburbs
      - a suburban house with a lawn and a garage
  restaurant:
    names: {en: restaurant, nl: restaurant, de: Restaurant, fr: restaurant}
    uri: http://www.wikidata.org/entity/Q11707
    group: place
    prompts:
      - the inside of a restaurant
      - a canteen
  river:
    names: {en: river, nl: rivier, de: Fluss, fr: rivière}
    uri: http://www.wikidata.org/entity/Q4022
    group: place
    prompts:
      - a wide river
  rocket:
    names: {en: rocket, nl: raket, de: Rakete, fr: fusée}
    group: subject
    prompts:
      - a rocket on a launch pad
  rowing:
    names: {en: rowing, nl: roeien, de: Rudern, fr: aviron}
    uri: http://www.wikidata.org/entity/Q159354
    group: event
    prompts:
      - a rowing race
      - people rowing a boat
  rugby:
    names: {en: rugby or American football, nl: rugby of American football, de: Rugby oder American Football, fr: rugby ou football américain}
    group: event
    prompts:
      - a rugby match
      - an American football game
  ruins:
    names: {en: ruins, nl: ruïne, de: Ruine, fr: ruines}
    uri: http://www.wikidata.org/entity/Q109607
    group: place
    prompts:
      - ancient ruins
      - the ruins of a building
  running:
    names: {en: running, nl: hardlopen, de: Laufsport, fr: course à pied}
    uri: http://www.wikidata.org/entity/Q105674
    group: event
    prompts:
      - runners in a race
  sewing:
    names: {en: sewing and weaving, nl: naaien en weven, de: Nähen und Weben, fr: couture et tissage}
    group: event
    prompts:
      - sewing cloth at a sewing machine
      - weaving at a loom
  shed:
    names: {en: shed, nl: schuur, de: Schuppen, fr: cabane}
    uri: http://www.wikidata.org/entity/Q721931
    group: place
    prompts:
      - a wooden shed
      - a wooden shack or cabin
  sheep:
    names: {en: sheep, nl: schaap, de: Schaf, fr: mouton}
    uri: http://www.wikidata.org/entity/Q7368
    group: subject
    prompts:
      - sheep
  ship:
    names: {en: ship, nl: schip, de: Schiff, fr: navire}
    group: subject
    prompts:
      - a large ship at sea
      - a steamship
  shipyard:
    names: {en: shipyard, nl: scheepswerf, de: Werft, fr: chantier naval}
    uri: http://www.wikidata.org/entity/Q190928
    group: place
    broader: industrial-site
    prompts:
      - a ship under construction in a shipyard
  shop-front:
    names: {en: shop front, nl: winkelpui, de: Ladenfront, fr: devanture}
    group: place
    broader: building-facade
    prompts:
      - a shop front
      - a shop window display
  shop-interior:
    names: {en: shop interior, nl: winkelinterieur, de: Ladeninneres, fr: intérieur de magasin}
    group: place
    prompts:
      - the inside of a shop
      - shelves of goods in a store
      - a supermarket aisle
      - a clothing store
      - goods for sale displayed in a store
      - a shop counter
  shopping-street:
    names: {en: shopping street, nl: winkelstraat, de: Einkaufsstraße, fr: rue commerçante}
    group: place
    broader: street
    prompts:
      - a pedestrian shopping street full of shoppers
  sign:
    names: {en: sign, nl: bord, de: Schild, fr: panneau}
    group: subject
    prompts:
      - a signboard by the road
      - a plaque on a wall
  skiing:
    names: {en: skiing, nl: skiën, de: Skifahren, fr: ski}
    group: event
    prompts:
      - people skiing
      - people sledding
  snowfield:
    names: {en: snowfield, nl: sneeuwlandschap, de: Schneelandschaft, fr: paysage de neige}
    group: place
    prompts:
      - a flat snow-covered field in winter
      - a village in the snow
  soapbox-race:
    names: {en: soapbox race, nl: zeepkistenrace, de: Seifenkistenrennen, fr: course de caisses à savon}
    group: event
    prompts:
      - a soapbox derby race
  speech:
    names: {en: speech, nl: toespraak, de: Rede, fr: discours}
    group: event
    prompts:
      - a person giving a speech at a lectern
      - a press conference
  stadium:
    names: {en: stadium, nl: stadion, de: Stadion, fr: stade}
    uri: http://www.wikidata.org/entity/Q483110
    group: place
    prompts:
      - a stadium with spectators in the stands
  staircase:
    names: {en: staircase, nl: trap, de: Treppe, fr: escalier}
    group: place
    prompts:
      - a staircase
  statue:
    names: {en: statue, nl: standbeeld, de: Statue, fr: statue}
    uri: http://www.wikidata.org/entity/Q179700
    group: subject
    prompts:
      - a statue
      - a sculpture
  street:
    names: {en: street, nl: straat, de: Straße, fr: rue}
    uri: http://www.wikidata.org/entity/Q79007
    group: place
    prompts:
      - a street
      - a city street with cars and buildings on both sides
      - a view down a street in a town
  stretcher:
    names: {en: casualty on a stretcher, nl: slachtoffer op brancard, de: Verletzte Person auf Trage, fr: blessé sur un brancard}
    group: event
    sensitive: true
    prompts:
      - an injured person carried on a stretcher
      - an ambulance at an accident
  studio:
    names: {en: artist's studio, nl: atelier, de: Atelier, fr: atelier d'artiste}
    group: place
    prompts:
      - an artist painting in a studio
  tall-building:
    names: {en: tall building, nl: hoogbouw, de: Hochhaus, fr: gratte-ciel}
    group: place
    prompts:
      - a tall building
      - a skyscraper
      - a city skyline with skyscrapers
      - a high-rise tower block
      - high-rise buildings in a city
  temple:
    names: {en: temple, nl: tempel, de: Tempel, fr: temple}
    uri: http://www.wikidata.org/entity/Q44539
    group: place
    prompts:
      - an Asian temple or pagoda
      - an ancient temple
  tennis:
    names: {en: tennis, nl: tennis, de: Tennis, fr: tennis}
    uri: http://www.wikidata.org/entity/Q847
    group: event
    prompts:
      - a tennis match
  theatre:
    names: {en: theatre, nl: toneel, de: Theater, fr: théâtre}
    group: event
    prompts:
      - actors performing a play on a stage
  tower:
    names: {en: tower, nl: toren, de: Turm, fr: tour}
    uri: http://www.wikidata.org/entity/Q12518
    group: place
    prompts:
      - an old stone tower
      - a water tower
  town-square:
    names: {en: town square, nl: plein, de: Platz, fr: place}
    uri: http://www.wikidata.org/entity/Q174782
    group: place
    prompts:
      - a town square
  train:
    names: {en: train, nl: trein, de: Zug, fr: train}
    uri: http://www.wikidata.org/entity/Q870
    group: subject
    prompts:
      - a train
      - a steam locomotive
  train-accident:
    names: {en: train accident, nl: treinongeluk, de: Zugunglück, fr: accident de train}
    group: event
    sensitive: true
    prompts:
      - a derailed train after a crash
  train-station:
    names: {en: train station, nl: treinstation, de: Bahnhof, fr: gare}
    uri: http://www.wikidata.org/entity/Q55488
    group: place
    prompts:
      - a railway station
      - the platform of a train station
  tram:
    names: {en: tram, nl: tram, de: Straßenbahn, fr: tramway}
    uri: http://www.wikidata.org/entity/Q3407658
    group: subject
    prompts:
      - a tram
  truck:
    names: {en: truck, nl: vrachtwagen, de: Lastwagen, fr: camion}
    uri: http://www.wikidata.org/entity/Q43193
    group: subject
    prompts:
      - a truck
  village:
    names: {en: village, nl: dorp, de: Dorf, fr: village}
    uri: http://www.wikidata.org/entity/Q532
    group: place
    prompts:
      - a small village
  volleyball:
    names: {en: volleyball, nl: volleybal, de: Volleyball, fr: volley-ball}
    uri: http://www.wikidata.org/entity/Q1734
    group: event
    prompts:
      - a volleyball match
  war-damage:
    names: {en: war damage, nl: oorlogsschade, de: Kriegsschäden, fr: dommages de guerre}
    group: place
    sensitive: true
    prompts:
      - bombed buildings and rubble in a war
  warehouse:
    names: {en: warehouse, nl: pakhuis, de: Lagerhalle, fr: entrepôt}
    group: place
    prompts:
      - workers stacking crates and sacks in a warehouse
  water-skiing:
    names: {en: water skiing, nl: waterskiën, de: Wasserski, fr: ski nautique}
    uri: http://www.wikidata.org/entity/Q472827
    group: event
    prompts:
      - a person water skiing
  waterfall:
    names: {en: waterfall, nl: waterval, de: Wasserfall, fr: cascade}
    uri: http://www.wikidata.org/entity/Q34038
    group: place
    prompts:
      - a waterfall
  waterfront:
    names: {en: waterfront, nl: kade, de: Uferpromenade, fr: quai}
    group: place
    prompts:
      - a quay with houses along the water
      - a seaside promenade and pier
  wedding:
    names: {en: wedding, nl: bruiloft, de: Hochzeit, fr: mariage}
    uri: http://www.wikidata.org/entity/Q49836
    group: event
    prompts:
      - a wedding
      - a newly married couple
  windmill:
    names: {en: windmill, nl: windmolen, de: Windmühle, fr: moulin à vent}
    uri: http://www.wikidata.org/entity/Q38720
    group: place
    prompts:
      - a windmill
  workshop:
    names: {en: workshop, nl: werkplaats, de: Werkstatt, fr: atelier}
    group: place
    prompts:
      - a craftsperson working in a workshop
      - a blacksmith at a forge
      - a welder at work
