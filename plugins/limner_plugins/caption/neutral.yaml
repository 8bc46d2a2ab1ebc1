# Words that infer a person's gender, age or race. Letter case does not matter.
# Copy this file, edit it, and set `neutral_words` under [plugins.caption] to the copy.

# Each neutral replacement, with the words that it replaces. The longest match wins.
replace:
  person: [man, woman, boy, girl, lady, gentleman, guy, child, kid, baby, infant, toddler, teenager,
    teen, adolescent, youngster, lad, adult, mother, father, grandmother, grandfather, daughter,
    son, sister, brother, housewife, maiden, senior citizen, male figure, female figure, male, female,
    african american, african-american, native american, caucasian]
  people: [men, women, boys, girls, ladies, gentlemen, guys, children, kids, babies, infants,
    toddlers, teenagers, teens, adolescents, youngsters, youths, adults, males, females, mothers,
    fathers, daughters, sons, sisters, brothers, elders, senior citizens, men and women,
    women and men, boys and girls, women and children, adults and children,
    "men, women, and children", african americans, african-americans, native americans]
  two people: [a man and a woman, a woman and a man, a man and woman, a boy and a girl,
    "two people, a man and a woman,", "two individuals, a man and a woman,"]
  partner: [husband, wife, boyfriend, girlfriend]
  the person: [he, she]
  the person is: ["he's", "she's"]
  their: [his, her]
  them: [him]
  theirs: [hers]
  themselves: [himself, herself]
  student: [schoolboy, schoolgirl]
  students: [schoolboys, schoolgirls, schoolchildren]
  worker: [workman, craftsman, businessman, businesswoman, salesman, saleswoman, foreman, maid]
  workers: [workmen, craftsmen, businessmen, businesswomen, salesmen]
  police officer: [policeman, policewoman]
  police officers: [policemen, policewomen]
  firefighter: [fireman]
  firefighters: [firemen]
  fisher: [fisherman]
  fishers: [fishermen]
  rider: [horseman, horsewoman]
  riders: [horsemen]
  sailor: [seaman]
  soldier: [serviceman]
  soldiers: [servicemen]
  performer: [actress]
  server: [waitress]

# Adjectives that are removed only where they describe a person: "an old barn" is unchanged.
drop: [young, younger, youthful, little, small, old, older, elderly, aged, middle-aged, middle aged,
  senior, teenage, teenaged, adult, baby, male, female, masculine, feminine, black, white, brown,
  colored, coloured, negro, asian, african, african american, african-american, caucasian, european,
  hispanic, latino, latina, mexican, indian, native, native american, indigenous, arab, chinese,
  japanese, jewish, middle eastern, dark-skinned, light-skinned, fair-skinned]

# Other nouns that refer to a person. The `drop` adjectives are removed before these too.
people: [individual, individuals, couple, family, crowd, farmer, farmers, laborer, laborers, nurse,
  musician, player, players, face, faces, skin, complexion]
